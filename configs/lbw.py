"""The recommended gaze model on Look Both Ways, split by driver. Make the table with `prepare --format lbw`."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    # The scenes are 942 px wide at a focal length of 465.4 px.
    return load_config("dpen_plus", {"data.protocol": "table", "evaluation.field_of_view_deg": 90.7})
