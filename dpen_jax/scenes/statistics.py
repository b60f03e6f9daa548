"""What scenes hold and what is looked at: the DPEN paper's Figures 3 and 4."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


class SceneStatistics:
    """Takes masks one at a time. Every frame weighs the same, whatever its resolution."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self._names = names
        self._frames = 0
        self._present: collections.Counter[str] = collections.Counter()
        self._area: dict[str, float] = collections.defaultdict(float)
        self._looks: collections.Counter[str] = collections.Counter()

    def add(self, ids: np.ndarray, points: Iterable[tuple[float, float]]) -> None:
        """One frame's class ids, and its points of gaze as fractions of its width and height."""
        pixels = np.bincount(ids.ravel())
        found = np.flatnonzero(pixels).tolist()
        self._frames += 1
        self._present.update({self._name(number) for number in found})
        for number in found:
            self._area[self._name(number)] += pixels[number] / ids.size
        height, width = ids.shape
        for x, y in points:
            self._looks[self._name(int(ids[min(int(y * height), height - 1), min(int(x * width), width - 1)]))] += 1

    def summary(self) -> dict[str, Any]:
        """Classes come largest first, and named ones that never appear last."""
        points = self._looks.total()
        names = sorted({*self._area, *self._names.values()}, key=lambda name: (-self._area.get(name, 0), name))
        classes = {
            name: {
                "share_of_frames": self._present[name] / self._frames,
                "share_of_pixels": self._area.get(name, 0) / self._frames,
                "share_of_gaze": self._looks[name] / points if points else None,
            }
            for name in names
        }
        return {"frames": self._frames, "points": points, "classes": classes}

    def _name(self, number: int) -> str:
        return self._names.get(number, f"id {number}")
