"""From gaze angles to a cabin zone and a point on the scene, with no training."""

import collections
import math
from typing import NamedTuple

import numpy as np

from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.inference.forward import Forward, Gaze
from dpen_jax.inference.settings import PredictSettings

# Where each zone lies in a left-hand-drive car: (least, greatest) yaw, then pitch, in degrees from forward.
# A direction between areas goes to the nearest. The windscreen is two areas because the mirror hangs in it.
_AREAS_DEG = (
    ("forward", (-22, 22), (-6, 40)),
    ("forward", (-22, 36), (-6, -1)),
    ("left", (-180, -38), (-28, 40)),
    ("right", (52, 180), (-28, 10)),
    ("rearview", (34, 46), (9, 40)),
    ("speedometer", (-15, 6), (-26, -13)),
    ("center_stack", (16, 40), (-32, -18)),
    ("lap", (-30, 30), (-180, -42)),
)
_LOW_DEG, _HIGH_DEG = np.array([area[1:] for area in _AREAS_DEG]).transpose(2, 0, 1)
_ZONE_OF_AREA = [CABIN_ZONES.index(area[0]) for area in _AREAS_DEG]
_ERROR_DEG = 5.0
# Where pitch scatters more than this on the road, it takes a larger drop to count as looking down.
_USUAL_PITCH_SCATTER_DEG = 5.0
# The head's turn at which it alone means the near, and the far, side. The far mirror takes a larger turn.
_NEAR_SIDE_HEAD_DEG, _FAR_SIDE_HEAD_DEG = -13.0, 21.0
# Looking down narrows the eyes too, so the further the head is bowed, the narrower they must be to count as shut.
_HEAD_PITCH_DEG, _SHUT_BELOW = (-22.0, -4.0), (-0.1, 0.56)
_MOTION_WITHIN_S, _SWING_DEG_PER_S, _JUMP_DEG = 0.3, 30.0, 5.0
# Narrower eyes hide their direction, and lids that sink slowly must not pass for a steady gaze.
_STEADY_OPENNESS = 0.6
_LEFT, _RIGHT, _CLOSED = map(CABIN_ZONES.index, ("left", "right", "eyes_closed"))
_EYES_ONLY = [CABIN_ZONES.index(zone) for zone in ("forward", "speedometer", "eyes_closed")]
# What holds nine points in ten on simulated drives: the gaze's error, which grows away from forward, and that of
# taking the middle of the scene for the road ahead.
_GAZE_RADIUS_DEG, _RADIUS_PER_DEG, _MOUNTING_RADIUS_DEG = 7.5, 0.2, 13.0


class Motion(NamedTuple):
    # The head is swinging back towards the road.
    head_returning: bool = False
    # The gaze has not jumped, so it is likely to be on the same thing as before.
    gaze_steady: bool = False


class MotionReader:
    """Compares each frame with the one two before it. Stills and sparse frames show no motion."""

    def __init__(self) -> None:
        self._recent: collections.deque[tuple[float, Gaze]] = collections.deque(maxlen=3)

    def update(self, time_s: float | None, gaze: Gaze) -> Motion:
        if time_s is None:
            return Motion()
        self._recent.append((time_s, gaze))
        before_s, before = self._recent[0]
        if not 0 < time_s - before_s < _MOTION_WITHIN_S:
            return Motion()
        returned_deg = abs(before.head_yaw_deg) - abs(gaze.head_yaw_deg)
        moved_deg = math.hypot(gaze.yaw_deg - before.yaw_deg, gaze.pitch_deg - before.pitch_deg)
        steady = moved_deg < _JUMP_DEG and gaze.openness > _STEADY_OPENNESS
        return Motion(returned_deg > _SWING_DEG_PER_S * (time_s - before_s), steady)


def zone_probabilities(gaze: Gaze, forward: Forward, right_hand_drive: bool, head_returning: bool) -> np.ndarray:
    """One for each of CABIN_ZONES. While the head swings back, the eyes have gone ahead and its turn means nothing."""
    inwards = -1 if right_hand_drive else 1
    pitch_deg = gaze.pitch_deg / max(forward.pitch_scatter_deg / _USUAL_PITCH_SCATTER_DEG, 1)
    angles_deg = np.array([inwards * gaze.yaw_deg, pitch_deg])
    outside_deg = angles_deg - np.clip(angles_deg, _LOW_DEG, _HIGH_DEG)
    scores = -0.5 * (outside_deg**2).sum(axis=1) / _ERROR_DEG**2
    probabilities = np.zeros(len(CABIN_ZONES))
    np.maximum.at(probabilities, _ZONE_OF_AREA, np.exp(scores - scores.max()))
    probabilities /= probabilities.sum()

    shut_below = float(np.interp(gaze.head_pitch_deg, _HEAD_PITCH_DEG, _SHUT_BELOW))
    _move(probabilities, slice(None), _CLOSED, (shut_below - gaze.openness) / 0.05)
    if not head_returning:
        # In a turned head the far eye is hidden and the lids are hard to see, so the head outranks the eyes.
        head_deg = inwards * gaze.head_yaw_deg
        _move(probabilities, _EYES_ONLY, _LEFT, (_NEAR_SIDE_HEAD_DEG - head_deg) / 2)
        _move(probabilities, _EYES_ONLY, _RIGHT, (head_deg - _FAR_SIDE_HEAD_DEG) / 2)
    if right_hand_drive:
        probabilities[[_LEFT, _RIGHT]] = probabilities[[_RIGHT, _LEFT]]
    return probabilities


def _move(probabilities: np.ndarray, sources: slice | list[int], target: int, logit: float) -> None:
    moved = probabilities[sources] * (1 + math.tanh(logit / 2)) / 2
    probabilities[sources] -= moved
    probabilities[target] += moved.sum()


def scene_point(gaze: Gaze, scene_size_px: tuple[int, int], settings: PredictSettings) -> tuple[float, float, float]:
    """x, y and radius, in pixels."""
    width_px, height_px = scene_size_px
    road_x, road_y = settings.road_at or (0.5, 0.5)
    px_per_deg = width_px / settings.field_of_view_deg
    x_px, y_px = road_x * width_px + gaze.yaw_deg * px_per_deg, road_y * height_px - gaze.pitch_deg * px_per_deg
    gaze_radius_deg = _GAZE_RADIUS_DEG + _RADIUS_PER_DEG * math.hypot(gaze.yaw_deg, gaze.pitch_deg)
    return x_px, y_px, math.hypot(gaze_radius_deg, 0 if settings.road_at else _MOUNTING_RADIUS_DEG) * px_per_deg
