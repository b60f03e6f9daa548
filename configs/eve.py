"""DPEN on EVE as in the paper: without the calibration module. Make the table with `prepare --format eve`."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    # The 25-inch screen spans this angle from an assumed distance of 65 cm.
    return load_config("dpen_no_calibration", {"data.protocol": "table", "evaluation.field_of_view_deg": 46.1})
