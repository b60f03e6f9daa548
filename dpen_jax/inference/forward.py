"""Gaze angles with no training. Drivers look ahead most of the time, so their commonest direction is "forward"."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpen_jax.faces.face import Face

# With fewer faces than this, nothing can be said about the commonest direction.
MIN_FACES = 5
# From the face's measures (yaw, pitch) to degrees of gaze: a regression on simulated drivers, rounded.
_HEAD_GAIN = np.array([0.9, 1.0])
_EYE_GAIN = np.array([1.0, 1.15])
# The lids follow the eyes down. This is the drop in pitch that would shut them.
_LID_GAIN_DEG = 18.0
_LEAST_USUAL_OPENNESS = 0.3
# Turns beyond this pull the middle of the head's range no further.
_ROAD_HEAD_YAW_DEG = 20.0
_MAX_SAMPLES = 1024
_CLUSTER_DEG = 15.0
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
    # The middle of the head's range on the road. It differs from the usual yaw if the driver has several postures.
    middle_head_yaw_deg: float
    # How widely pitch scatters on the road, as a standard deviation.
    pitch_scatter_deg: float
    is_dominant: bool

    def gaze(self, measures: FaceMeasures) -> Gaze:
        (yaw, pitch), (head_yaw, head_pitch), openness = _relative(self.usual, *measures)
        return Gaze(*map(float, (yaw, pitch, head_yaw - self.middle_head_yaw_deg, head_pitch, openness)))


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
        # Shut eyes show no direction.
        is_open = openness >= 0.5 * np.quantile(openness, 0.8)
        axes, irises, openness = axes[is_open], irises[is_open], openness[is_open]
        angles = _relative(_median(axes, irises, openness), axes, irises, openness)[0]
        cluster = _largest_cluster(angles)
        is_dominant = bool(cluster.mean() >= _DOMINANT_SHARE)
        kept = cluster if is_dominant else slice(None)
        usual = _median(axes[kept], irises[kept], openness[kept])
        angles, head, _ = _relative(usual, axes, irises, openness)
        middle_yaw = np.clip(head[:, 0], -_ROAD_HEAD_YAW_DEG, _ROAD_HEAD_YAW_DEG).mean()
        # Glances into the cabin go down, so the upper half of the pitches is scatter alone.
        middle_pitch, upper_pitch = np.quantile(angles[:, 1], [0.5, 0.84])
        return Forward(usual, float(middle_yaw), float(upper_pitch - middle_pitch), is_dominant)


def _relative(
    usual: FaceMeasures, axes: np.ndarray, iris_deg: ArrayLike, openness: ArrayLike
) -> tuple[np.ndarray, ...]:
    """The gaze's angles, the head's angles and the eyes' opening, for one face or for many."""
    head_deg = _head_deg(usual.head_axes, axes) * _HEAD_GAIN
    opening = np.divide(openness, max(usual.openness, _LEAST_USUAL_OPENNESS))
    gaze_deg = head_deg + np.subtract(iris_deg, usual.iris_deg) * _EYE_GAIN
    gaze_deg[..., 1] += _LID_GAIN_DEG * (opening - 1)
    return gaze_deg, head_deg, opening


def _largest_cluster(angles_deg: np.ndarray) -> np.ndarray:
    yaws, pitches = angles_deg.T.astype(np.float32)
    near = np.subtract.outer(yaws, yaws) ** 2 + np.subtract.outer(pitches, pitches) ** 2 < _CLUSTER_DEG**2
    return near[near.sum(axis=1).argmax()]


def _head_deg(usual_axes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Yaw and pitch about the driver's own upright, so a camera that is low, aside or askew does not mix them."""
    right, up, ahead = (axes[..., 2, :] @ usual_axes.T).T
    return np.stack([np.arctan2(right, ahead), np.arctan2(up, np.hypot(right, ahead))], axis=-1) * (180 / math.pi)


def _median(axes: np.ndarray, irises_deg: np.ndarray, openness: np.ndarray) -> FaceMeasures:
    # The rotation nearest to the element-wise median.
    left, _, right = np.linalg.svd(np.median(axes, axis=0))
    iris_yaw, iris_pitch = np.median(irises_deg, axis=0).tolist()
    return FaceMeasures(left @ right, (iris_yaw, iris_pitch), float(np.median(openness)))
