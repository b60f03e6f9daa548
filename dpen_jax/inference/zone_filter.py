"""Removes flicker from per-frame zone probabilities and keeps short real glances.

It finds the cheapest sequence of zones (Viterbi). Costs are in seconds, so the frame rate does not matter: a frame
costs its duration times the doubt about the chosen zone, and each change of zone costs a fixed time.
"""

import collections
import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")

# A visit to another zone survives if it is longer than this and certain, or longer still and less so.
_SHORTEST_VISIT_S = 0.11
# A zone this many times less likely than the best is in full doubt. The cap stops one wild frame from winning.
_FULL_DOUBT_RATIO = 10.0
# A change is this many times dearer where the gaze is known not to have jumped.
_STEADY_FACTOR = 12
# Longer than two such changes cost, so that a visit is judged as a whole.
_LOOK_AHEAD_S = 1.5
# Frames further apart than this say nothing about each other.
_MAX_STEP_S = 0.2
_MAX_WAITING = 256


class ZoneFilter:
    """`update` gives the zone's index at once, from the past alone. For a whole recording use `filter_zones`."""

    def __init__(self, change_cost_s: float = _SHORTEST_VISIT_S) -> None:
        self._change_cost_s = change_cost_s
        self._costs_s = np.zeros(0)
        self._time_s = -math.inf
        self.came_from: list[int] = []

    def continues(self, time_s: float | None) -> bool:
        return time_s is not None and 0 <= time_s - self._time_s < _MAX_STEP_S

    def update(self, time_s: float | None, probabilities: np.ndarray, steady: bool = False) -> int:
        ratios = np.maximum(probabilities / probabilities.max(), 1 / _FULL_DOUBT_RATIO)
        doubts = -np.log(ratios) / math.log(_FULL_DOUBT_RATIO)
        if time_s is not None and self.continues(time_s):
            best = self._costs_s.argmin()
            changed_s = self._costs_s[best] + self._change_cost_s * (_STEADY_FACTOR if steady else 1)
            self.came_from = np.where(self._costs_s <= changed_s, np.arange(len(doubts)), best).tolist()
            self._costs_s = np.minimum(self._costs_s, changed_s) + doubts * (time_s - self._time_s)
        else:
            self._costs_s = doubts * self._change_cost_s / 2
        self._time_s = -math.inf if time_s is None else time_s
        return int(self._costs_s.argmin())


def filter_zones(
    frames: Iterable[tuple[Item, float | None, np.ndarray | None, bool]],
) -> Iterator[tuple[Item, int | None]]:
    """Takes (item, time, probabilities or None, steady) and yields (item, zone index or None), a moment behind."""
    # Seen with hindsight, a visit is two changes.
    costs = ZoneFilter(_SHORTEST_VISIT_S / 2)
    waiting: collections.deque[tuple[Item, list[int] | None]] = collections.deque()
    latest, oldest_s = 0, 0.0
    for item, time_s, probabilities, steady in frames:
        if not costs.continues(time_s):
            yield from _trace_back(waiting, latest, len(waiting))
            oldest_s = time_s or 0.0
        if probabilities is not None:
            latest = costs.update(time_s, probabilities, steady)
        waiting.append((item, None if probabilities is None else costs.came_from))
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
