"""The recommended gaze model, sized for CPUs."""

from dpen_jax.core.config import AugmentConfig, Config, DataConfig, LossConfig, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        # The radius is fitted on the validation drivers, and a few would misjudge it.
        data=DataConfig(validation_fraction=0.15),
        model=ModelConfig(
            network="dpen_plus", image_size=64, eye_size=32, width=16, blocks=(1, 1), hidden=128, dropout=0
        ),
        augment=AugmentConfig(scene_shift=0.15, crop_shift=0.02, crop_zoom=0.03, colour=0.3),
        loss=LossConfig(within_session=0.8),
        train=TrainConfig(
            steps=2000,
            batch_size=32,
            session_group=4,
            learning_rate=3e-3,
            schedule="cosine",
            weight_decay=0.05,
            checkpoint_every=500,
        ),
    )
