"""Removes flicker from per-frame zone probabilities and keeps short real glances.

It finds the cheapest sequence of zones (Viterbi). Costs are in seconds, so the frame rate does not matter: a frame
costs its duration times the doubt about the chosen zone, and each change of zone costs a time.
"""

import collections
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

Item = TypeVar("Item")

# A visit to another zone survives if it is longer than this and certain, or longer still and less so.
_SHORTEST_VISIT_S = 0.11
# A zone this many times less likely than the best is in full doubt. The cap stops one wild frame from winning.
_FULL_DOUBT_RATIO = 10.0
# A zone that was reached less than this long ago was only just reached.
_JUST_REACHED_S = 0.26
# Long enough that a visit is judged as a whole.
_LOOK_AHEAD_S = 1.5
# Frames further apart than this say nothing about each other.
_MAX_STEP_S = 0.2
_MAX_WAITING = 256


class Evidence(NamedTuple):
    """What one frame says. A visit to another zone must save `visit_s` seconds of full doubt to be believed."""

    # From 0 to 1 for each zone.
    doubts: np.ndarray
    # One time, or one for each [zone before, zone now].
    visit_s: float | np.ndarray = _SHORTEST_VISIT_S
    # Added to that when the zone before was only just reached: one time, or one for each zone before.
    stopover_s: float | np.ndarray = 0.0

    @classmethod
    def of(cls, probabilities: np.ndarray, full_doubt_ratio: float = _FULL_DOUBT_RATIO) -> "Evidence":
        ratios = np.maximum(probabilities / probabilities.max(), 1 / full_doubt_ratio)
        return cls(-np.log(ratios) / math.log(full_doubt_ratio))


class ZoneFilter:
    """`update` gives the zone's index at once, from the past alone. For a whole recording use `filter_zones`."""

    def __init__(self, changes_in_visit: int = 1) -> None:
        self._changes_in_visit = changes_in_visit
        # Of the cheapest sequence that ends in each zone: its cost, and when it reached that zone.
        self._costs_s = self._reached_s = np.zeros(0)
        self._time_s = -math.inf
        self.came_from: list[int] = []

    def continues(self, time_s: float | None) -> bool:
        return time_s is not None and 0 <= time_s - self._time_s < _MAX_STEP_S

    def update(self, time_s: float | None, evidence: Evidence) -> int:
        if time_s is not None and self.continues(time_s):
            zones = np.arange(len(evidence.doubts))
            stopover_s = evidence.stopover_s * (time_s - self._reached_s < _JUST_REACHED_S)
            change_s = (evidence.visit_s + stopover_s[:, None]) / self._changes_in_visit
            routes_s = self._costs_s[:, None] + change_s * (zones[:, None] != zones)
            came_from = routes_s.argmin(axis=0)
            self.came_from = came_from.tolist()
            self._reached_s = np.where(came_from == zones, self._reached_s, time_s)
            self._costs_s = routes_s[came_from, zones] + evidence.doubts * (time_s - self._time_s)
        else:
            self._costs_s = evidence.doubts * _SHORTEST_VISIT_S / self._changes_in_visit / 2
            self._reached_s = np.full_like(self._costs_s, -math.inf)
        self._time_s = -math.inf if time_s is None else time_s
        return int(self._costs_s.argmin())


def filter_zones(frames: Iterable[tuple[Item, float | None, Evidence | None]]) -> Iterator[tuple[Item, int | None]]:
    """Takes (item, time, evidence or None) and yields (item, zone index or None), a moment behind."""
    # Seen with hindsight, a visit is two changes.
    costs = ZoneFilter(changes_in_visit=2)
    waiting: collections.deque[tuple[Item, list[int] | None]] = collections.deque()
    latest, oldest_s = 0, 0.0
    for item, time_s, evidence in frames:
        if not costs.continues(time_s):
            yield from _trace_back(waiting, latest, len(waiting))
            oldest_s = time_s or 0.0
        if evidence is not None:
            latest = costs.update(time_s, evidence)
        waiting.append((item, None if evidence is None else costs.came_from))
        if (time_s or 0.0) - oldest_s > 2 * _LOOK_AHEAD_S or len(waiting) > _MAX_WAITING:
            yield from _trace_back(waiting, latest, len(waiting) // 2)
            oldest_s = (oldest_s + (time_s or 0.0)) / 2
    yield from _trace_back(waiting, latest, len(waiting))


def _trace_back(
    waiting: collections.deque[tuple[Item, list[int] | None]], zone: int, count: int
) -> list[tuple[Item, int | None]]:
    """Removes the `count` oldest frames, with their zones on the best path that ends in `zone`."""
    zones: list[int | None] = []
    for _, came_from in reversed(waiting):
        zones.append(None if came_from is None else zone)
        zone = came_from[zone] if came_from else zone
    return [(waiting.popleft()[0], zones.pop()) for _ in range(count)]
