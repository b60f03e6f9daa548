"""Where the faces are, roughly."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from dpen_jax.faces.networks import FAR_DETECTOR, NEAR_DETECTOR, Network, Window

# The detectors' scores are logits; 0 is even odds.
_MIN_SCORE = -0.5
# Boxes whose centres are closer than this share of their side show one face.
_SAME_FACE = 0.5


@dataclasses.dataclass(frozen=True, slots=True)
class Detection:
    # From the brows to the chin, turned so that the eyes are level.
    window: Window
    score: float


def detect_faces(image: np.ndarray, window: Window, network: Network) -> list[Detection]:
    """The faces in one window, the surest first. The near detector needs them 15% as wide as it, the far one 5%."""
    offsets, scores = network.run(image, window)
    kept = np.flatnonzero(scores[:, 0] > _MIN_SCORE)
    offsets, scores, anchors = offsets[kept], scores[kept, 0], _ANCHORS[network][kept]
    # Each anchor gives a centre, a width and height, then the two eyes.
    points = network.to_image(offsets[:, :8].reshape(-1, 4, 2)[:, [0, 2, 3]] + anchors[:, None], window)
    sides = offsets[:, 2:4].mean(axis=1) * window.side_px / network.size
    detections = []
    left = np.ones(len(scores), bool)
    for best in np.argsort(-scores):
        if left[best] and sides[best] > 0:
            same = left & (np.linalg.norm(points[:, 0] - points[best, 0], axis=1) < _SAME_FACE * sides[best])
            left &= ~same
            weights = 1 / (1 + np.exp(-scores[same]))
            centre, right_eye, left_eye = np.average(points[same], axis=0, weights=weights).tolist()
            side = float(np.average(sides[same], weights=weights))
            roll = math.atan2(left_eye[1] - right_eye[1], left_eye[0] - right_eye[0])
            detections.append(Detection(Window(centre[0], centre[1], side, roll), float(scores[best])))
    return detections


def detect_everywhere(image: np.ndarray) -> list[Detection]:
    """Searches the whole picture, then overlapping tiles of it for small faces."""
    height, width = image.shape[:2]
    whole = Window(width / 2, height / 2, max(width, height))
    found = detect_faces(image, whole, FAR_DETECTOR) + detect_faces(image, whole, NEAR_DETECTOR)
    side = 0.6 * max(width, height)
    if side > FAR_DETECTOR.size * 1.5:
        for x in _tile_centres(width, side):
            for y in _tile_centres(height, side):
                found += detect_faces(image, Window(x, y, side), FAR_DETECTOR)
    return _distinct(found)


def _tile_centres(length_px: int, side_px: float) -> list[float]:
    return [length_px / 2] if length_px <= side_px else [side_px / 2, length_px - side_px / 2]


def _distinct(detections: Iterable[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        new = detection.window
        if all(
            math.hypot(new.x_px - old.x_px, new.y_px - old.y_px) > _SAME_FACE * max(new.side_px, old.side_px)
            for old in (other.window for other in kept)
        ):
            kept.append(detection)
    return kept


def _anchor_grid(size: int, stride: int, per_cell: int) -> np.ndarray:
    centres = np.arange(stride / 2, size, stride)
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(per_cell, axis=0)


_ANCHORS = {
    NEAR_DETECTOR: np.concatenate([_anchor_grid(128, 8, 2), _anchor_grid(128, 16, 6)]),
    FAR_DETECTOR: _anchor_grid(192, 4, 1),
}
