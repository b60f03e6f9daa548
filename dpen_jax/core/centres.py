"""The centre of a cloud of gaze points."""

import numpy as np


def geometric_median(points: np.ndarray, iterations: int = 20) -> np.ndarray:
    """The point with the least total distance to the others (Weiszfeld's method). Glances away barely move it."""
    centre = points.mean(axis=0)
    for _ in range(iterations):
        weights = 1 / np.maximum(np.linalg.norm(points - centre, axis=1), 1e-3)
        centre = weights @ points / weights.sum()
    return centre
