"""The DPEN paper's scene-only baseline: the driver looks at the car nearest the middle of the scene."""

import functools
import logging
from collections.abc import Callable, Sequence

import numpy as np

from dpen_jax.core.config import EvaluationConfig
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import FrameRow, FrameSource
from dpen_jax.scenes.boxes import read_boxes
from dpen_jax.scenes.detector import ObjectDetector
from dpen_jax.scenes.frames import distinct_frames
from dpen_jax.scenes.objects import SceneObject

FindObjects = Callable[[Sequence[FrameSource]], list[list[SceneObject]]]

_log = logging.getLogger(__name__)
_CARS = frozenset({"car", "truck", "bus", "van", "vehicle"})


def car_in_front(objects: Sequence[SceneObject], size_px: np.ndarray) -> np.ndarray | None:
    centres_px = np.array([found.centre_px for found in objects if found.label in _CARS])
    return centres_px[np.linalg.norm(centres_px - size_px / 2, axis=1).argmin()] if len(centres_px) else None


def object_finder(
    rows: Sequence[FrameRow], boxes: PathLike | None, detector: str | None, config: EvaluationConfig
) -> FindObjects | None:
    """Objects from what the caller names or, failing that, the model's config. Boxes come before a detector."""
    if boxes is not None or detector is not None:
        return _finder(rows, boxes, detector)
    try:
        return _finder(rows, config.boxes, config.detector)
    except UserError as error:
        # The config's files describe the training table on the training machine.
        _log.warning("Leaving out the car-in-front baseline: %s", error)
        return None


def _finder(rows: Sequence[FrameRow], boxes_path: PathLike | None, detector: str | None) -> FindObjects | None:
    if not boxes_path:
        return functools.partial(_detect, ObjectDetector(detector)) if detector else None
    boxes = read_boxes(boxes_path)
    if not any(boxes.covers(row.scene.path) for row in rows if row.scene):
        raise UserError(
            f"{boxes_path} names none of the scenes to be scored. "
            "Its paths must lead, from its own folder, to the table's files."
        )
    return lambda scenes: [boxes.at(scene) for scene in scenes]


def _detect(detector: ObjectDetector, scenes: Sequence[FrameSource]) -> list[list[SceneObject]]:
    found = {scene: detector.detect(image) for scene, image in distinct_frames(scenes, "finding cars")}
    return [found.get(scene, []) for scene in scenes]
