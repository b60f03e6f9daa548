"""DPEN's design, narrow enough to train in minutes on two CPU cores."""

from dpen_jax.core.config import AugmentConfig, Config, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(network="dpen", image_size=64, eye_size=64, width=16, blocks=(1, 1, 1), hidden=256),
        augment=AugmentConfig(scene_shift=0.1, crop_shift=0.04, crop_zoom=0.06, colour=0.25),
        train=TrainConfig(steps=2500, batch_size=32, learning_rate=2e-3, schedule="cosine", checkpoint_every=500),
    )
