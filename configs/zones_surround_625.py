"""The gaze-zone paper's model that needs no face detector: SqueezeNet on the driver's surround at 625 px."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    return load_config("zones_paper", {"model.input": "surround", "model.image_size": 625})
