"""A gaze-zone model that trains in minutes on two CPU cores."""

from dpen_jax.core.config import AugmentConfig, Config, LossConfig, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(network="resnet18", input="face", image_size=64, width=32, blocks=(1, 1, 1), dropout=0.1),
        augment=AugmentConfig(crop_shift=0.06, crop_zoom=0.1, colour=0.3),
        loss=LossConfig(weigh_zones=True, label_smoothing=0.05),
        # One checkpoint, at the end: a small validation set picks among earlier ones mostly by chance.
        train=TrainConfig(
            steps=4000, batch_size=32, learning_rate=3e-3, schedule="cosine", weight_decay=0.05, checkpoint_every=4000
        ),
    )
