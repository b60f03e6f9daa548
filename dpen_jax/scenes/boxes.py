"""The boxes file: objects that the user supplies, by scene file and time."""

import collections
import functools
from collections.abc import Iterable

import numpy as np

from dpen_jax.core.files import PathLike
from dpen_jax.core.frame_lookup import file_key, nearest_time_s
from dpen_jax.core.frames_table import FrameSource, frame_sources
from dpen_jax.core.sheets import Sheet, canonical, read_sheet
from dpen_jax.scenes.objects import SceneObject

_CORNERS = ("x0_px", "y0_px", "x1_px", "y1_px")
# Traffic moves too far in a longer time for a box to stand for a neighbouring frame.
_MAX_TIME_GAP_S = 0.25
_HALF_A_FRAME_S = 0.02


class Boxes:
    """Objects by scene frame. A frame with no row has no objects."""

    def __init__(self, path: str, objects: Iterable[tuple[FrameSource, SceneObject]]) -> None:
        self.path = path
        self._file_key = functools.cache(file_key)
        self._frames: dict[str, dict[float | None, list[SceneObject]]] = collections.defaultdict(dict)
        for scene, scene_object in objects:
            self._frames[self._file_key(scene.path)].setdefault(scene.time_s, []).append(scene_object)
        self._times_s = {
            file: np.array(sorted(time_s for time_s in frames if time_s is not None))
            for file, frames in self._frames.items()
        }
        self._reach_s = {file: _reach_s(times_s) for file, times_s in self._times_s.items()}

    def covers(self, scene_path: PathLike) -> bool:
        """Whether any row names this scene file."""
        return self._file_key(str(scene_path)) in self._frames

    def times_s(self, scene_path: PathLike) -> np.ndarray:
        """The times in a video that have boxes, ascending."""
        return self._times_s.get(self._file_key(str(scene_path)), np.empty(0))

    def at(self, scene: FrameSource) -> list[SceneObject]:
        """The objects of an image, or of the nearest listed time within half the file's usual step."""
        file, times_s = self._file_key(scene.path), self.times_s(scene.path)
        if scene.time_s is None or not len(times_s):
            return self._frames.get(file, {}).get(None, [])
        nearest_s = nearest_time_s(times_s, scene.time_s)
        return self._frames[file][nearest_s] if abs(nearest_s - scene.time_s) <= self._reach_s[file] else []


def read_boxes(path: PathLike) -> Boxes:
    """Reads scene, scene_time_s (for videos), label, x0_px, y0_px, x1_px, y1_px, and optional object and score."""
    sheet = read_sheet(path, required=("scene", "label", *_CORNERS), optional=("scene_time_s", "object", "score"))
    sheet.require_rows("scene", "label")
    labels = {cell: canonical(cell) for cell in set(sheet.text("label"))}
    scores = np.nan_to_num(sheet.numbers("score"), nan=1.0).tolist()
    columns = zip(sheet.text("label"), _corners(sheet).tolist(), scores, sheet.text("object"), strict=True)
    objects = (SceneObject(labels[label], tuple(box), score, name or None) for label, box, score, name in columns)
    return Boxes(str(path), zip(filter(None, frame_sources(sheet, "scene")), objects, strict=True))


def _corners(sheet: Sheet) -> np.ndarray:
    corners = np.stack([sheet.numbers(column) for column in _CORNERS], axis=1)
    if (empty := np.isnan(corners).any(axis=1)).any():
        raise sheet.error(int(empty.argmax()), f"a box needs all of {', '.join(_CORNERS)}.")
    if (inverted := (corners[:, 2:] < corners[:, :2]).any(axis=1)).any():
        raise sheet.error(
            int(inverted.argmax()), "x1_px or y1_px is below x0_px or y0_px. Give two corners, not a corner and a size."
        )
    sheet.require_pixels(corners, "the boxes")
    return corners


def _reach_s(times_s: np.ndarray) -> float:
    half_step_s = np.median(np.diff(times_s)) / 2 if len(times_s) > 1 else _HALF_A_FRAME_S
    # The extra millisecond allows for times that were rounded when they were saved.
    return min(float(half_step_s), _MAX_TIME_GAP_S) + 1e-3
