"""Turns a tracker's flickering zones into steady glances.

Time moves in spans. Live, a span is one frame; from a file, it is a whole run of equal rows. The result is the same.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dpen_jax.attention.profiles import GlanceSettings

# Times are rounded when they are saved, and 60 frames at 30 a second must still make 2 s.
TOLERANCE_S = 1e-4
_STEPS_IN_A_GAP = 2.5


class Span(NamedTuple):
    start_s: float
    end_s: float
    # None is unknown.
    zone: str | None
    speed_kmh: float = math.nan
    # False in a short dropout, which does not end the glance but counts as neither on nor off the road.
    seen: bool = True


def reaches(value_s: float, limit_s: float, inclusive: bool = True) -> bool:
    return value_s >= limit_s - TOLERANCE_S if inclusive else value_s > limit_s + TOLERANCE_S


def is_gap(step_s: Any, usual_step_s: float, settings: GlanceSettings) -> np.ndarray:
    """Whether rows are missing in a step. If so, the row before it lasts one usual step and the rest is unknown."""
    return step_s > max(settings.max_gap_s, _STEPS_IN_A_GAP * usual_step_s) + TOLERANCE_S


class GlanceFilter:
    """Holds back an interruption until it proves to be noise, a blink or a dropout, or else a new glance."""

    def __init__(self, settings: GlanceSettings) -> None:
        self._settings = settings
        self._zone: str | None = None
        self._held: list[Span] = []
        self._elsewhere_s = self._closed_s = self._lost_s = 0.0

    def push(self, span: Span) -> list[Span]:
        """Takes the next span and returns those that are now settled, with no time left out."""
        self._held.append(span)
        if span.zone == self._zone or self._zone is None:
            return self._release(span.zone)
        if not self._is_too_long(span):
            return []
        if span.zone is None:
            return self.flush()
        # As in ISO 15007, the way to a zone is part of the glance at it. Unknown time before it is not.
        first_known = next(index for index, held in enumerate(self._held) if held.zone is not None)
        unknown, self._held = self._held[:first_known], self._held[first_known:]
        return unknown + self._release(span.zone)

    def flush(self) -> list[Span]:
        """Ends the glance at the last moment that the driver was seen."""
        known = max((index + 1 for index, held in enumerate(self._held) if held.zone is not None), default=0)
        self._held, unknown = self._held[:known], self._held[known:]
        settled = self._release(self._zone) + unknown
        self._zone = None
        return settled

    def _is_too_long(self, span: Span) -> bool:
        length_s = span.end_s - span.start_s
        if span.zone is None:
            self._lost_s += length_s
            return reaches(self._lost_s, self._settings.max_dropout_s, inclusive=False)
        if span.zone in self._settings.closed_zones:
            self._closed_s += length_s
            return reaches(self._closed_s, self._settings.max_blink_s, inclusive=False)
        self._elsewhere_s += length_s
        return reaches(self._elsewhere_s, self._settings.min_glance_s)

    def _release(self, zone: str | None) -> list[Span]:
        settled = [
            held if held.zone == zone else Span(held.start_s, held.end_s, zone, held.speed_kmh, held.zone is not None)
            for held in self._held
        ]
        self._zone, self._held = zone, []
        self._elsewhere_s = self._closed_s = self._lost_s = 0.0
        return settled
