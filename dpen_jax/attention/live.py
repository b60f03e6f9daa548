"""The report's rules, run frame by frame as alerts."""

import collections
import math
import statistics
from collections.abc import Sequence

from dpen_jax.attention.profiles import Settings, load_settings
from dpen_jax.attention.rules import Event, make_rules
from dpen_jax.attention.spans import GlanceFilter, Span, is_gap
from dpen_jax.attention.tasks import Task
from dpen_jax.core.sheets import canonical

_STEPS_REMEMBERED = 31


class LiveAlerts:
    """Raises the events that `report` would find in the same frames, as they happen, in constant memory.

    alerts = LiveAlerts()
    for row in rows:
        for event in alerts.update(row.time_s, row.zone):
            print(event.message)
    """

    _frame: Span | None

    def __init__(self, settings: Settings | None = None, tasks: Sequence[Task] = ()) -> None:
        self.settings = settings or load_settings()
        self._tasks = tasks
        self._start_session()

    @property
    def ongoing(self) -> list[Event]:
        """The events that have been raised and are not over, to keep on a display."""
        return [rule.ongoing for rule in self._rules if rule.ongoing]

    def update(self, time_s: float, zone: str | None, speed_kmh: float | None = None) -> list[Event]:
        """Takes one frame, with None for an unknown zone, and returns the new events.

        A time before the last one starts a new session.
        """
        frame = Span(time_s, time_s, self._known_zone(zone), math.nan if speed_kmh is None else speed_kmh)
        events: list[Event] = []
        if self._frame and time_s < self._frame.start_s:
            events = self.finish()
        elif self._frame and time_s > self._frame.start_s:
            events = self._hold_until(self._frame, time_s)
        self._frame = frame
        return events

    def finish(self) -> list[Event]:
        """Ends the session and returns the events that its last frames raise."""
        spans = []
        if self._frame and self._steps_s:
            spans = self._filter.push(self._frame._replace(end_s=self._frame.start_s + self._usual_step_s()))
        events = self._advance(spans + self._filter.flush())
        self._start_session()
        return events

    def _start_session(self) -> None:
        self._rules = make_rules(self.settings, self._tasks)
        self._filter = GlanceFilter(self.settings.glances)
        self._frame = None
        self._steps_s: collections.deque[float] = collections.deque(maxlen=_STEPS_REMEMBERED)

    def _known_zone(self, zone: str | None) -> str | None:
        if not zone:
            return None
        self.settings.check_zones([zone], "the track")
        return None if self.settings.zones[canonical(zone)] == "unknown" else canonical(zone)

    def _hold_until(self, frame: Span, time_s: float) -> list[Event]:
        step_s, usual_step_s = time_s - frame.start_s, self._usual_step_s()
        self._steps_s.append(step_s)
        end_s = frame.start_s + usual_step_s if is_gap(step_s, usual_step_s, self.settings.glances) else time_s
        spans = (frame._replace(end_s=end_s), Span(end_s, time_s, None))
        return self._advance([each for span in spans if span.end_s > span.start_s for each in self._filter.push(span)])

    def _usual_step_s(self) -> float:
        return statistics.median_low(self._steps_s) if self._steps_s else 0.0

    def _advance(self, spans: Sequence[Span]) -> list[Event]:
        return [event for span in spans for rule in self._rules for event in rule.advance(span)]
