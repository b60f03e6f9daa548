"""Tells when two sheets name the same frame, though they spell its path and round its time differently."""

import os
import unicodedata

import numpy as np

from dpen_jax.core.files import PathLike, is_remote


def file_key(path: PathLike) -> str:
    """The same for every path that leads to one file. macOS spells accents in another Unicode form."""
    return unicodedata.normalize("NFC", os.fspath(path) if is_remote(path) else os.path.realpath(path))


def nearest_time_s(ascending_s: np.ndarray, time_s: float) -> float:
    after = int(np.searchsorted(ascending_s, time_s))
    neighbours_s = ascending_s[max(after - 1, 0) : after + 1]
    return float(neighbours_s[np.abs(neighbours_s - time_s).argmin()])
