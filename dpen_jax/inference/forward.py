"""Gaze angles with no training. Drivers look ahead most of the time, so their commonest direction is "forward"."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from dpen_jax.faces.face import Face

# With fewer faces than this, nothing can be said about the commonest direction.
MIN_FACES = 5
# The landmarks understate turns. These take their angles (yaw, pitch) to real degrees.
_HEAD_GAIN = np.array([1.15, 1.4])
_EYE_GAIN = np.array([1.2, 1.2])
_MAX_SAMPLES = 1024
_CLUSTER_DEG = 12.0
# A session with a smaller share of its frames round one direction does not look like a drive.
_DOMINANT_SHARE = 0.35


class FaceMeasures(NamedTuple):
    head_axes: np.ndarray
    iris_deg: tuple[float, float]
    openness: float

    @classmethod
    def of(cls, face: Face) -> "FaceMeasures":
        return cls(face.head_axes, face.iris_direction_deg, face.eye_openness)


class Gaze(NamedTuple):
    """Degrees from forward, and the eyes' opening as a share of what it is when looking forward."""

    yaw_deg: float
    pitch_deg: float
    head_yaw_deg: float
    head_pitch_deg: float
    openness: float


@dataclasses.dataclass(frozen=True)
class Forward:
    """One driver's face, seen by one camera, when looking ahead."""

    usual: FaceMeasures
    is_dominant: bool

    def gaze(self, measures: FaceMeasures) -> Gaze:
        head = _head_deg(self.usual.head_axes, measures.head_axes) * _HEAD_GAIN
        yaw, pitch = (head + np.subtract(measures.iris_deg, self.usual.iris_deg) * _EYE_GAIN).tolist()
        return Gaze(yaw, pitch, head[0], head[1], measures.openness / max(self.usual.openness, 0.3))


class ForwardLearner:
    """Keeps an even sample of a session's faces, however long it runs."""

    def __init__(self) -> None:
        self.count = 0
        self._samples: list[FaceMeasures] = []
        self._stride = 1

    def add(self, measures: FaceMeasures) -> None:
        if self.count % self._stride == 0:
            self._samples.append(measures)
        self.count += 1
        if len(self._samples) == _MAX_SAMPLES:
            self._samples, self._stride = self._samples[::2], self._stride * 2

    def forward(self) -> Forward | None:
        if self.count < MIN_FACES:
            return None
        axes, irises, openness = map(np.array, zip(*self._samples, strict=True))
        angles = _head_deg(_median_axes(axes), axes) * _HEAD_GAIN + irises * _EYE_GAIN
        # Shut eyes show no direction.
        is_open = openness >= 0.5 * np.quantile(openness, 0.8)
        yaws, pitches = angles.T.astype(np.float32)
        near = (
            np.subtract.outer(yaws, yaws) ** 2 + np.subtract.outer(pitches, pitches) ** 2 < _CLUSTER_DEG**2
        ) & is_open
        cluster = near[near.sum(axis=1).argmax()]
        is_dominant = bool(cluster.mean() >= _DOMINANT_SHARE)
        kept = cluster if is_dominant else is_open
        iris_yaw, iris_pitch = np.median(irises[kept], axis=0).tolist()
        usual = FaceMeasures(_median_axes(axes[kept]), (iris_yaw, iris_pitch), float(np.median(openness[kept])))
        return Forward(usual, is_dominant)


def _head_deg(usual_axes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Yaw and pitch about the driver's own upright, so a camera that is low, aside or askew does not mix them."""
    right, up, ahead = (axes[..., 2, :] @ usual_axes.T).T
    return np.stack([np.arctan2(right, ahead), np.arctan2(up, np.hypot(right, ahead))], axis=-1) * (180 / math.pi)


def _median_axes(axes: np.ndarray) -> np.ndarray:
    """The rotation nearest to the element-wise median."""
    left, _, right = np.linalg.svd(np.median(axes, axis=0))
    return left @ right
