"""A first look: the recommended CPU model on the simulated sample that ships with the package."""

import importlib.resources

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    table = importlib.resources.files("dpen_jax") / "sample" / "frames.csv"
    return load_config("dpen_plus_small", {"data.table": str(table), "train.steps": 1500})
