"""Fits the face mesh and the irises, starting from a rough window."""

import dataclasses
import math

import numpy as np

from dpen_jax.faces.detector import Detection
from dpen_jax.faces.face import LANDMARK_COUNT, LEFT_EYE, LEFT_IRIS, MESH_POINTS, RIGHT_EYE, RIGHT_IRIS, Face
from dpen_jax.faces.networks import IRIS, MESH, Window

# The margins that the networks were trained with.
_MESH_MARGIN = 1.5
_EYE_MARGIN = 2.3
_MAX_PASSES = 3
# A fit that moved less than this share of the face is not repeated.
_SETTLED = 0.06
# The mesh network doubts full profiles that it fits well enough. A sure detector outvotes it, logit for logit.
_DETECTOR_VOTES = 4.0


@dataclasses.dataclass(frozen=True)
class Mesh:
    points_px: np.ndarray
    # The network's logit that a face is there.
    presence: float
    # Tight round the points, turned so that the eyes are level.
    window: Window


def fit_mesh(image: np.ndarray, window: Window) -> Mesh:
    """The mesh is accurate only for a centred, upright face, so the fit is repeated until it stays put."""
    mesh = _mesh_pass(image, window)
    for _ in range(_MAX_PASSES - 1):
        if _movement(window, mesh.window) < _SETTLED:
            break
        window, again = mesh.window, _mesh_pass(image, mesh.window)
        if again.presence < min(mesh.presence, 0):
            break
        mesh = again
    return mesh


def fit_detection(image: np.ndarray, detection: Detection) -> Mesh | None:
    """None if the detection turns out not to be a face."""
    mesh = fit_mesh(image, detection.window)
    if mesh.presence < 0:
        # In a profile the detector's two eyes nearly coincide, and its roll is noise.
        upright = fit_mesh(image, dataclasses.replace(detection.window, angle_rad=0.0))
        mesh = max(mesh, upright, key=lambda mesh: mesh.presence)
    return mesh if mesh.presence + _DETECTOR_VOTES * max(detection.score, 0) > 0 else None


def add_irises(image: np.ndarray, mesh: Mesh) -> Face:
    """Adds the irises, and replaces the mesh's eye outlines with the eye network's finer ones."""
    points = np.empty((LANDMARK_COUNT, 3), np.float32)
    points[:MESH_POINTS] = mesh.points_px
    for outline, iris, mirrored in ((list(RIGHT_EYE), RIGHT_IRIS, False), (list(LEFT_EYE), LEFT_IRIS, True)):
        outer, inner = points[outline[0]].tolist(), points[outline[8]].tolist()
        x, y = (outer[0] + inner[0]) / 2, (outer[1] + inner[1]) / 2
        # The corners' distance in depth too keeps the window's size when the head turns.
        window = Window(x, y, _EYE_MARGIN * math.dist(outer, inner), mesh.window.angle_rad, mirrored)
        eye, rim = IRIS.run(image, window)
        points[outline, :2] = IRIS.to_image(eye.reshape(-1, 3)[: len(outline), :2], window)
        points[iris : iris + 5, :2] = IRIS.to_image(rim.reshape(5, 3)[:, :2], window)
        points[iris : iris + 5, 2] = (outer[2] + inner[2]) / 2
    return Face(points)


def _mesh_pass(image: np.ndarray, face: Window) -> Mesh:
    window = Window(face.x_px, face.y_px, face.side_px * _MESH_MARGIN, face.angle_rad)
    outputs, presence = MESH.run(image, window)
    points = outputs.reshape(MESH_POINTS, 3)
    points[:, :2] = MESH.to_image(points[:, :2], window)
    points[:, 2] *= window.side_px / MESH.size
    return Mesh(points, presence.item(), _window_round(points))


def _window_round(points: np.ndarray) -> Window:
    across = points[LEFT_EYE[0]] - points[RIGHT_EYE[0]]
    angle = math.atan2(across[1], across[0])
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    upright = axes @ points[:, :2].T
    low, high = upright.min(axis=1), upright.max(axis=1)
    x, y = ((low + high) / 2 @ axes).tolist()
    return Window(x, y, max(float((high - low).max()), 1.0), angle)


def _movement(before: Window, after: Window) -> float:
    shift = math.hypot(after.x_px - before.x_px, after.y_px - before.y_px) / after.side_px
    return max(shift, abs(math.log(after.side_px / before.side_px)), abs(after.angle_rad - before.angle_rad) / 2)
