"""Filters the training-free estimator's zones in a recording, by how the eyes move round each frame.

The estimator's error lasts as long as a fixation does, so averaging frames cannot remove it. What helps is that a zone
changes with a saccade, that a blink hides the gaze, and that drivers come back to the road between glances.
"""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.inference.forward import Gaze
from dpen_jax.inference.zone_filter import Evidence, filter_zones

Item = TypeVar("Item")

_FORWARD, _REARVIEW, _CLOSED = map(CABIN_ZONES.index, ("forward", "rearview", "eyes_closed"))
# In a blink the eyes are wider by this much both before and after, within this time, and somewhere they may be shut.
_BLINK_DIP, _BLINK_REACH_S, _MAYBE_SHUT = 0.1, 0.21, 0.1
_WEIGHT_IN_BLINK = 0.1
# Enough to cover that time at 120 frames a second.
_NEIGHBOURS = 26
# A jump is measured between the mean directions of this long before and after.
_SACCADE_S = 0.08
_FULL_DOUBT_RATIO = 200.0
# What a visit must save where the gaze holds still, and where it jumps clear of the noise.
_JUMP_DEG, _VISIT_S = (3.0, 18.0), (0.48, 0.11)
# It must save more if it skips the road, or is to the mirror: short looks in that direction are often past it.
_EXTRA_VISIT_S = np.full((len(CABIN_ZONES),) * 2, 0.24)
_EXTRA_VISIT_S[_FORWARD] = _EXTRA_VISIT_S[:, _FORWARD] = 0
_EXTRA_VISIT_S[:, _REARVIEW] += 0.05
# A mere moment on the road between two glances is nearly as rare as none.
_STOPOVER_S = 0.2 * np.eye(len(CABIN_ZONES))[_FORWARD]


class Look(NamedTuple):
    """The estimator's reading of one face. `probabilities` are those of CABIN_ZONES."""

    gaze: Gaze
    probabilities: np.ndarray


_Frame = tuple[Item, float | None, Look | None]
# Looks on one side of a frame, nearest first, each with the seconds between them.
_Side = Sequence[tuple[float, Look]]


def filter_looks(frames: Iterable[_Frame[Item]]) -> Iterator[tuple[Item, int | None]]:
    """Takes (item, time, look or None) and yields (item, zone index or None), a moment behind."""
    for (item, shut_in_blink), zone in filter_zones(map(_weigh, _windows(frames))):
        # The filter follows the gaze through a blink, but the frames with shut eyes still say so.
        yield item, _CLOSED if shut_in_blink else zone


def _windows(frames: Iterable[_Frame[Item]]) -> Iterator[list[_Frame[Item] | None]]:
    """Each frame in the middle of its neighbours, with None beyond the ends."""
    padding: list[_Frame[Item] | None] = [None] * _NEIGHBOURS
    window = collections.deque(padding, maxlen=2 * _NEIGHBOURS + 1)
    for frame in itertools.chain(frames, padding):
        window.append(frame)
        if len(window) == window.maxlen:
            yield list(window)


def _weigh(window: Sequence[_Frame[Item] | None]) -> tuple[tuple[Item, bool], float | None, Evidence | None]:
    middle = window[_NEIGHBOURS]
    assert middle
    item, time_s, look = middle
    if look is None:
        return (item, False), time_s, None
    before, after = _side(window[_NEIGHBOURS - 1 :: -1], time_s, -1), _side(window[_NEIGHBOURS + 1 :], time_s, 1)
    blinking = _is_blinking(before, look, after)
    jump_deg = math.inf
    if before and not blinking:
        jump_deg = math.dist(_direction_deg(before), _direction_deg([(0.0, look), *after]))
    doubts = Evidence.of(look.probabilities, _FULL_DOUBT_RATIO).doubts * (_WEIGHT_IN_BLINK if blinking else 1)
    evidence = Evidence(doubts, np.interp(jump_deg, _JUMP_DEG, _VISIT_S) + _EXTRA_VISIT_S, _STOPOVER_S)
    return (item, blinking and look.probabilities[_CLOSED] > 0.5), time_s, evidence


def _side(frames: Iterable[_Frame[Item] | None], time_s: float | None, direction: int) -> _Side:
    """Stills and sparse frames have no looks beside them."""
    side = []
    for _, other_s, look in filter(None, frames):
        if time_s is None or other_s is None or not 0 < direction * (other_s - time_s) <= _BLINK_REACH_S:
            break
        if look:
            side.append((abs(other_s - time_s), look))
    return side


def _is_blinking(before: _Side, look: Look, after: _Side) -> bool:
    wider = min(max((other.gaze.openness for _, other in side), default=0.0) for side in (before, after))
    looks = (look, *(other for _, other in (*before, *after)))
    return wider - look.gaze.openness > _BLINK_DIP and any(each.probabilities[_CLOSED] > _MAYBE_SHUT for each in looks)


def _direction_deg(side: _Side) -> tuple[float, float]:
    gazes = [look.gaze for away_s, look in side if away_s - side[0][0] < _SACCADE_S]
    return sum(gaze.yaw_deg for gaze in gazes) / len(gazes), sum(gaze.pitch_deg for gaze in gazes) / len(gazes)
