"""A face's landmarks, and what follows from them.

Left and right are the person's own, in an unmirrored picture. Angles grow to their right and up.
"""

import dataclasses
import functools
import math

import numpy as np

MESH_POINTS = 468
LANDMARK_COUNT = 478
# Each eye's outline: along the lower lid from the outer corner to the inner one, then the upper lid the same way.
RIGHT_EYE = (33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173)
LEFT_EYE = (263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398)
# The centre of each iris. Four points on its rim follow.
RIGHT_IRIS, LEFT_IRIS = 468, 473

_EYES = np.array([RIGHT_EYE, LEFT_EYE])
_CORNERS, _LOWER_LID, _UPPER_LID = _EYES[:, [0, 8]], _EYES[:, 3:6], _EYES[:, 11:14]
# Points that speech and blinks leave in place: mirror pairs across the face, then forehead and cheek points.
_RIGHT_SIDE, _LEFT_SIDE = [127, 234, 93, 116, 143, 21, 54], [356, 454, 323, 345, 372, 251, 284]
_UPPER, _LOWER = [10, 151, 109, 338, 67, 297], [2, 164, 98, 327, 205, 425]
# How far the line from the lower to the upper points leans back in a level head.
_LEAN_RAD = math.radians(5.0)
# An average adult, in millimetres.
_OUTER_CORNERS_APART_MM = 90.0
_IRIS_TO_PIVOT_MM = 10.0
_IRIS_ABOVE_CORNERS_MM = 1.0
_OPEN_LIDS_MM = 9.0
_CLOSED_LIDS_MM = 1.0


@dataclasses.dataclass(frozen=True, eq=False)
class Face:
    """`landmarks_px` is float32 [478, 3]: x, y and depth (away from the camera), all in image pixels."""

    landmarks_px: np.ndarray

    @functools.cached_property
    def box_px(self) -> tuple[float, float, float, float]:
        """(x0, y0, x1, y1) round the mesh, from mid-forehead to chin."""
        x, y = self.landmarks_px[:MESH_POINTS, 0], self.landmarks_px[:MESH_POINTS, 1]
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def right_eye_corners_px(self) -> np.ndarray:
        """[2, 2]: the outer corner, then the inner one, so from left to right in the picture."""
        return self.landmarks_px[_CORNERS[0], :2]

    @property
    def left_eye_corners_px(self) -> np.ndarray:
        """[2, 2]: the inner corner, then the outer one, so from left to right in the picture."""
        return self.landmarks_px[_CORNERS[1, ::-1], :2]

    @functools.cached_property
    def head_axes(self) -> np.ndarray:
        """Rows: the head's right, up and forward directions, in the axes of `landmarks_px`."""
        points = self.landmarks_px
        right = _unit((points[_RIGHT_SIDE] - points[_LEFT_SIDE]).sum(axis=0, dtype=float))
        up = (points[_UPPER] - points[_LOWER]).sum(axis=0, dtype=float)
        up = _unit(up - (up @ right) * right)
        forward = up[[1, 2, 0]] * right[[2, 0, 1]] - up[[2, 0, 1]] * right[[1, 2, 0]]
        cos, sin = math.cos(_LEAN_RAD), math.sin(_LEAN_RAD)
        return np.array([right, cos * up + sin * forward, cos * forward - sin * up])

    @property
    def head_pose_deg(self) -> tuple[float, float, float]:
        """Yaw, pitch and roll; all 0 when facing the camera. Roll grows towards the right shoulder."""
        right, up, forward = self.head_axes
        return (*_yaw_pitch_deg(-forward[0], -forward[1], -forward[2]), math.degrees(math.atan2(right[1], -up[1])))

    @functools.cached_property
    def iris_direction_deg(self) -> tuple[float, float]:
        """Yaw and pitch of the eyes within the head. Looking far down shows in `eye_openness` more than here."""
        # The network puts the corners about as far forward as the iris, so turning the head does not part them.
        irises, corners = self.landmarks_px[[RIGHT_IRIS, LEFT_IRIS], :2], self.landmarks_px[_CORNERS.ravel(), :2]
        x_mm, y_mm = ((irises.mean(axis=0) - corners.mean(axis=0)) / self._px_per_mm).tolist()
        right_x, right_y = _unit(self.head_axes[0, :2]).tolist()
        right_mm, up_mm = x_mm * right_x + y_mm * right_y, y_mm * right_x - x_mm * right_y - _IRIS_ABOVE_CORNERS_MM
        return math.degrees(right_mm / _IRIS_TO_PIVOT_MM), math.degrees(up_mm / _IRIS_TO_PIVOT_MM)

    @functools.cached_property
    def eye_openness(self) -> float:
        """The gap between the lids: 0 when shut, about 1 for an average open eye."""
        up = self.head_axes[1, :2]
        gaps = (self.landmarks_px[_UPPER_LID, :2] - self.landmarks_px[_LOWER_LID, :2]).mean(axis=(0, 1))
        # Dividing by the squared length undoes the foreshortening of a nodding head.
        gap_mm = gaps @ up / max(up @ up, 0.5) / self._px_per_mm
        return max(float(gap_mm - _CLOSED_LIDS_MM) / (_OPEN_LIDS_MM - _CLOSED_LIDS_MM), 0.0)

    @property
    def iris_disagreement_deg(self) -> float:
        """The right eye's yaw less the left eye's. Eyes turn together, so a change in this is one of them misread."""
        offsets_px = self.landmarks_px[[RIGHT_IRIS, LEFT_IRIS], :2] - self.landmarks_px[_CORNERS, :2].mean(axis=1)
        apart_mm = (offsets_px[0] - offsets_px[1]) @ _unit(self.head_axes[0, :2]) / self._px_per_mm
        return math.degrees(apart_mm / _IRIS_TO_PIVOT_MM)

    @property
    def upper_lid_mm(self) -> float:
        """The upper lids' height above the eyes' corners."""
        lids, corners = self.landmarks_px[_UPPER_LID.ravel(), :2], self.landmarks_px[_CORNERS.ravel(), :2]
        x_mm, y_mm = ((lids.mean(axis=0) - corners.mean(axis=0)) / self._px_per_mm).tolist()
        right_x, right_y = _unit(self.head_axes[0, :2]).tolist()
        return y_mm * right_x - x_mm * right_y

    @functools.cached_property
    def _px_per_mm(self) -> float:
        right, left = self.landmarks_px[_CORNERS[:, 0]].tolist()
        return max(math.dist(right, left), 1e-6) / _OUTER_CORNERS_APART_MM


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(math.sqrt(vector @ vector), 1e-9)


def _yaw_pitch_deg(right: float, up: float, forward: float) -> tuple[float, float]:
    return math.degrees(math.atan2(right, forward)), math.degrees(math.atan2(up, math.hypot(right, forward)))
