"""Directions, rotations and smooth random motion.

Axes everywhere: x to the driver's right, y up, z forward, in metres. The car's origin is on the road, on its centre
line, level with the driver's eyes.
"""

import math

import numpy as np
from numpy.typing import ArrayLike


def rotation(yaw_deg: float, pitch_deg: float = 0.0, roll_deg: float = 0.0) -> np.ndarray:
    """The matrix whose columns are a body's axes once it has turned right, tilted up and rolled."""
    yaw, pitch, roll = map(math.radians, (yaw_deg, pitch_deg, roll_deg))
    turn = [[math.cos(yaw), 0, math.sin(yaw)], [0, 1, 0], [-math.sin(yaw), 0, math.cos(yaw)]]
    tilt = [[1, 0, 0], [0, math.cos(pitch), math.sin(pitch)], [0, -math.sin(pitch), math.cos(pitch)]]
    lean = [[math.cos(roll), math.sin(roll), 0], [-math.sin(roll), math.cos(roll), 0], [0, 0, 1]]
    return np.array(turn) @ tilt @ lean


def direction(yaw_deg: float, pitch_deg: float) -> np.ndarray:
    return rotation(yaw_deg, pitch_deg)[:, 2]


def angles_deg(vectors: np.ndarray) -> np.ndarray:
    """The yaw and pitch of vectors [..., 3], as [..., 2]."""
    x, y, z = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    return np.degrees(np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], axis=-1))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def smoothstep(values: ArrayLike) -> np.ndarray:
    """0 below 0, 1 above 1, and an S-curve between."""
    clipped = np.minimum(np.maximum(values, 0.0), 1.0)
    return clipped * clipped * (3 - 2 * clipped)


class Wander:
    """A smooth random signal with a given standard deviation on each channel.

    It is a formula in time, not a simulation in steps, so a drive is the same at any frame rate.
    """

    _WAVES = 4

    def __init__(self, rng: np.random.Generator, deviation: ArrayLike, periods: tuple[float, float]) -> None:
        shape = (*np.shape(deviation), self._WAVES)
        self._amplitude = np.asarray(deviation) * math.sqrt(2 / self._WAVES)
        self._frequency = 2 * np.pi / np.exp(rng.uniform(math.log(periods[0]), math.log(periods[1]), shape))
        self._phase = rng.uniform(0, 2 * np.pi, shape)

    def __call__(self, time: ArrayLike) -> np.ndarray:
        return self._amplitude * np.sin(self._angle(time)).sum(axis=-1)

    def slope(self, time: ArrayLike) -> np.ndarray:
        return self._amplitude * (self._frequency * np.cos(self._angle(time))).sum(axis=-1)

    def integral(self, time: ArrayLike) -> np.ndarray:
        """The signal's integral from 0 to `time`."""
        return self._amplitude * ((np.cos(self._phase) - np.cos(self._angle(time))) / self._frequency).sum(axis=-1)

    def _angle(self, time: ArrayLike) -> np.ndarray:
        return np.multiply.outer(time, self._frequency) + self._phase
