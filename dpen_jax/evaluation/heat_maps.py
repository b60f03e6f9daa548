"""Another method's heat map, stretched over the scene and reduced to points as the DPEN paper does."""

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.media.images import read_image

# JPEG leaves a little colour in a grey picture.
_MAX_COLOUR_IN_GREY = 8
_MAX_PIXELS = 10**8


def read_heat_map(path: str) -> np.ndarray:
    """A grey image or a two-dimensional .npy array, in which higher means likelier."""
    heat = _read_array(path) if path.lower().endswith(".npy") else _read_grey(path)
    if not np.isfinite(heat).all() or heat.min() < 0:
        raise UserError(f"{path} has negative or missing values. Save probabilities, not logits.")
    return heat


def mean_point(heat: np.ndarray) -> np.ndarray:
    """The centre of mass, as fractions of the width and height. An empty map gives the middle."""
    if not heat.any():
        return np.array([0.5, 0.5])
    return np.array([np.average(_pixel_centres(len(mass)), weights=mass) for mass in (heat.sum(0), heat.sum(1))])


def mode_point(heat: np.ndarray) -> np.ndarray:
    """The highest pixel, as fractions. Rounding to 8 bits flattens a peak, so of equal pixels take the middle one."""
    peaks = np.argwhere(heat == heat.max())
    row, column = peaks[np.linalg.norm(peaks - peaks.mean(axis=0), axis=1).argmin()]
    return (np.array([column, row]) + 0.5) / heat.shape[::-1]


def map_auc(heat: np.ndarray, truth: np.ndarray) -> float:
    """The area under the ROC curve, with the true point (in fractions) as the positive and every pixel a negative."""
    size = np.array(heat.shape[::-1])
    column, row = np.minimum((truth * size).astype(int), size - 1)
    return (np.count_nonzero(heat < heat[row, column]) + np.count_nonzero(heat == heat[row, column]) / 2) / heat.size


def _pixel_centres(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _read_grey(path: str) -> np.ndarray:
    red, green, blue = np.moveaxis(read_image(path), -1, 0).astype(np.int16)
    if max(np.abs(red - green).max(), np.abs(blue - green).max()) > _MAX_COLOUR_IN_GREY:
        raise UserError(f"{path} is in colour, so its values are unknown. Save heat maps as grey images or .npy.")
    return green


def _read_array(path: str) -> np.ndarray:
    try:
        heat = np.squeeze(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise UserError(f"{path} is not an array of numbers: {error}. Save it with numpy.save.") from error
    if heat.ndim != 2 or heat.dtype.kind not in "biuf" or not 0 < heat.size <= _MAX_PIXELS:
        raise UserError(f"{path} holds {heat.dtype} of shape {heat.shape}. A heat map is height by width numbers.")
    return np.array(heat, np.float64)
