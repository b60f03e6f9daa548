"""Finds the frame that is meant, though its path is spelled and its time is rounded differently."""

import os
import unicodedata

import numpy as np

from dpen_jax.core.files import PathLike, is_remote


def file_key(path: PathLike) -> str:
    """The same for every path that leads to one file. macOS spells accents in another Unicode form."""
    return unicodedata.normalize("NFC", os.fspath(path) if is_remote(path) else os.path.realpath(path))


def nearest_frames(ascending_s: np.ndarray, times_s: np.ndarray | float) -> np.ndarray:
    """For each time, the index of the nearest of `ascending_s`; of two as near, the earlier."""
    after = np.minimum(np.searchsorted(ascending_s, times_s), len(ascending_s) - 1)
    before = np.maximum(after - 1, 0)
    return np.where(times_s <= (ascending_s[before] + ascending_s[after]) / 2, before, after)


def nearest_time_s(ascending_s: np.ndarray, time_s: float) -> float:
    return float(ascending_s[nearest_frames(ascending_s, time_s)])
