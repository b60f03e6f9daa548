"""Ablation: the regression module does not see the scene. The calibration module still does."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    return load_config("dpen", {"model.use_scene": False})
