"""From gaze angles to a cabin zone and a point on the scene, with no training."""

import math

import numpy as np

from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.inference.forward import Gaze
from dpen_jax.inference.settings import PredictSettings

# Where each zone lies in a left-hand-drive car: (least, greatest) yaw, then pitch, in degrees from forward.
_AREAS_DEG = {
    "forward": ((-20, 28), (-8, 12)),
    "left": ((-120, -34), (-20, 20)),
    "right": ((48, 120), (-15, 20)),
    "rearview": ((30, 45), (10, 30)),
    "speedometer": ((-12, 12), (-25, -18)),
    "center_stack": ((24, 45), (-36, -20)),
    "lap": ((-20, 20), (-90, -40)),
}
_LOW_DEG, _HIGH_DEG = np.array([_AREAS_DEG[zone] for zone in CABIN_ZONES[:-1]]).transpose(2, 0, 1)
_ERROR_DEG = 5.0
_SIDES_SWAPPED = [CABIN_ZONES.index({"left": "right", "right": "left"}.get(zone, zone)) for zone in CABIN_ZONES]
_RADIUS_DEG = 15.0


def zone_probabilities(gaze: Gaze, right_hand_drive: bool) -> np.ndarray:
    """One for each of CABIN_ZONES."""
    angles = np.array([-gaze.yaw_deg if right_hand_drive else gaze.yaw_deg, gaze.pitch_deg])
    outside_deg = angles - np.clip(angles, _LOW_DEG, _HIGH_DEG)
    scores = -0.5 * (outside_deg**2).sum(axis=1) / _ERROR_DEG**2
    weights = np.exp(scores - scores.max())
    closed = 1 / (1 + math.exp(min((gaze.openness - 0.3) / 0.05, 50)))
    probabilities = np.append((1 - closed) * weights / weights.sum(), closed)
    return probabilities[_SIDES_SWAPPED] if right_hand_drive else probabilities


def scene_point(gaze: Gaze, scene_size_px: tuple[int, int], settings: PredictSettings) -> tuple[float, float, float]:
    """x, y and radius, in pixels."""
    width_px, height_px = scene_size_px
    road_x, road_y = settings.road_at or (0.5, 0.5)
    px_per_deg = width_px / settings.field_of_view_deg
    x_px, y_px = road_x * width_px + gaze.yaw_deg * px_per_deg, road_y * height_px - gaze.pitch_deg * px_per_deg
    return x_px, y_px, _RADIUS_DEG * px_per_deg
