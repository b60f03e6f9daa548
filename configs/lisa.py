"""The recommended zone network on LISA Gaze, with all nine classes. Make the table with `prepare --format lisa`."""

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import load_config


def get_config() -> Config:
    # The images show only the eyes, so no face is looked for in them.
    return load_config("zones", {"model.input": "cropped", "data.protocol": "table", "data.zones": "table"})
