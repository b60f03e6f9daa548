"""The recommended gaze model, sized for CPUs."""

from dpen_jax.core.config import AugmentConfig, Config, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(
            network="dpen_plus", image_size=64, eye_size=32, width=16, blocks=(1, 1), hidden=128, dropout=0.2
        ),
        augment=AugmentConfig(scene_shift=0.15, crop_shift=0.04, crop_zoom=0.06, colour=0.3),
        train=TrainConfig(
            steps=2000, batch_size=32, learning_rate=3e-3, schedule="cosine", weight_decay=0.05, checkpoint_every=500
        ),
    )
