"""Ablation: DPEN without the triplet loss."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    return load_config("dpen", {"loss.triplet_weight": 0})
