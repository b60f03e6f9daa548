"""Ablation: DPEN without its calibration module, as the paper trains it on EVE."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    return load_config("dpen", {"model.use_calibration": False})
