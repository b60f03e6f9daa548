"""DPEN as the paper has it: 224 px, batch 256, Adam at 1e-4, 150 epochs. Needs a GPU or TPU."""

from dpen_jax.core.config import Config, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(network="dpen", image_size=224, width=64, blocks=(2, 2, 2, 2), hidden=4096, dropout=0.5),
        train=TrainConfig(epochs=150, batch_size=256, learning_rate=1e-4),
    )
