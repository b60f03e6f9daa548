"""The rules that raise events. Each sees the settled spans of one session in order, live or from a file."""

import abc
import collections
import dataclasses
import math
from collections.abc import Sequence

from dpen_jax.attention.profiles import BufferSettings, Limit, Settings, SpeedLimit, WindowLimit
from dpen_jax.attention.spans import TOLERANCE_S, Span, reaches
from dpen_jax.attention.tasks import Task


@dataclasses.dataclass(slots=True)
class Event:
    profile: str
    rule: str
    message: str
    # Where the driver looked at `alert_s`, the moment that the limit was reached.
    zone: str | None
    start_s: float
    alert_s: float
    # Moves on for as long as the event lasts.
    end_s: float


class Rule(abc.ABC):
    name: str
    description: str

    def __init__(self, settings: Settings, profile: str) -> None:
        self.profile = profile
        self.title = settings.profiles[profile].title
        self.ongoing: Event | None = None
        self._roles: dict[str | None, str] = {None: "unknown"}
        self._roles.update((*settings.zones.items(), *settings.profiles[profile].zones.items()))
        self._counted = {zone for zone, role in self._roles.items() if role in settings.profiles[profile].counted}

    @abc.abstractmethod
    def advance(self, span: Span) -> Sequence[Event]:
        """Takes the next span and returns the events that it raises."""

    def _raise(self, span: Span, start_s: float, alert_s: float, detail: str = "") -> Event:
        alert_s = min(max(alert_s, span.start_s), span.end_s)
        message = f"{self.title}: {self.description}{detail}"
        self.ongoing = Event(self.profile, self.name, message, span.zone, start_s, alert_s, span.end_s)
        return self.ongoing


class LongGlance(Rule):
    """One unbroken look away, even if it moves between zones."""

    name = "long_glance"

    def __init__(self, settings: Settings, profile: str, limit: Limit) -> None:
        super().__init__(settings, profile)
        self.description = f"one glance off the road of {_amount(limit)}"
        self._limit = limit
        self._start_s: float | None = None

    def advance(self, span: Span) -> Sequence[Event]:
        if span.zone not in self._counted:
            self._start_s = self.ongoing = None
            return ()
        if self._start_s is None:
            self._start_s = span.start_s
        if self.ongoing:
            self.ongoing.end_s = span.end_s
        elif (limit := self._limit_in(span)) and reaches(span.end_s - self._start_s, limit.limit_s, limit.inclusive):
            return [self._raise(span, self._start_s, self._start_s + limit.limit_s)]
        return ()

    def _limit_in(self, span: Span) -> Limit | None:
        return self._limit


class GlanceAtSpeed(LongGlance):
    """A long glance whose limit depends on the speed of the moment."""

    name = "glance_at_speed"

    def __init__(self, settings: Settings, profile: str, limits: Sequence[SpeedLimit]) -> None:
        super().__init__(settings, profile, limits[0])
        tiers = ", or ".join(f"{_amount(limit)} from {limit.from_kmh:g} km/h" for limit in limits)
        self.description = f"one glance away of {tiers}"
        self._fastest_first = sorted(limits, key=lambda limit: -limit.from_kmh)

    def _limit_in(self, span: Span) -> Limit | None:
        return next((limit for limit in self._fastest_first if span.speed_kmh >= limit.from_kmh), None)


class TimeSharing(Rule):
    """Glances that add up within a sliding window. The event lasts until a long enough look at the road."""

    name = "time_sharing"

    def __init__(self, settings: Settings, profile: str, limit: WindowLimit) -> None:
        super().__init__(settings, profile)
        self.description = f"{_amount(limit)} off the road within {limit.window_s:g} s"
        self._limit = limit
        self._away: collections.deque[list[float]] = collections.deque()
        self._on_road_s = 0.0

    def advance(self, span: Span) -> Sequence[Event]:
        self._on_road_s = self._on_road_s + span.end_s - span.start_s if self._roles[span.zone] == "road" else 0.0
        if reaches(self._on_road_s, self._limit.reset_s):
            self._away.clear()
        self._forget_before(span.start_s - self._limit.window_s)
        if not self._away:
            self.ongoing = None
        if span.zone not in self._counted or not span.seen:
            return ()
        events = []
        if self.ongoing:
            self.ongoing.end_s = span.end_s
        else:
            start_s, alert_s = self._reach_limit(span.start_s)
            if reaches(span.end_s, alert_s, self._limit.inclusive):
                events.append(self._raise(span, start_s, alert_s))
        if self._away and self._away[-1][1] == span.start_s:
            self._away[-1][1] = span.end_s
        else:
            self._away.append([span.start_s, span.end_s])
        return events

    def _forget_before(self, time_s: float) -> None:
        while self._away and self._away[0][1] <= time_s:
            self._away.popleft()
        if self._away:
            self._away[0][0] = max(self._away[0][0], time_s)

    def _reach_limit(self, now_s: float) -> tuple[float, float]:
        """The first glance that counts, and when the limit is reached, if the driver looks away from now on."""
        alert_s = now_s + self._limit.limit_s - sum(end_s - start_s for start_s, end_s in self._away)
        for start_s, end_s in self._away:
            if reaches(self._limit.window_s, alert_s - start_s, self._limit.inclusive):
                return start_s, alert_s
            # The total stands still while this glance leaves the window.
            alert_s += end_s - start_s
        return now_s, alert_s


class TaskTotal(Rule):
    """The time off the road during one task."""

    name = "task_total"

    def __init__(self, settings: Settings, profile: str, limit: Limit, tasks: Sequence[Task]) -> None:
        super().__init__(settings, profile)
        self.description = f"{_amount(limit)} off the road in one task"
        self._limit = limit
        self._waiting = sorted(tasks, key=lambda task: -task.start_s)
        self._totals_s: dict[Task, float] = {}
        self._events: dict[Task, Event] = {}

    def advance(self, span: Span) -> Sequence[Event]:
        while self._waiting and self._waiting[-1].start_s < span.end_s:
            self._totals_s[self._waiting.pop()] = 0.0
        self.ongoing, events = None, []
        for task, total_s in list(self._totals_s.items()):
            start_s, end_s = max(span.start_s, task.start_s), min(span.end_s, task.end_s)
            if end_s <= start_s:
                del self._totals_s[task]
            elif span.zone in self._counted and span.seen:
                self._totals_s[task] += end_s - start_s
                if reaches(self._totals_s[task], self._limit.limit_s, self._limit.inclusive):
                    if task not in self._events:
                        alert_s = start_s + self._limit.limit_s - total_s
                        self._events[task] = self._raise(span, task.start_s, alert_s, f" ({task.name})")
                        events.append(self._events[task])
                    self.ongoing = self._events[task]
                    self.ongoing.end_s = end_s
        return events


class Buffer(Rule):
    """AttenD: a store of time that drains off the road, refills on it and holds while the gaze is unknown."""

    name = "buffer"

    def __init__(self, settings: Settings, profile: str, buffer: BufferSettings) -> None:
        super().__init__(settings, profile)
        self.description = f"the {buffer.size_s:g} s attention buffer is empty"
        self.level_s = buffer.size_s
        # The level moved in a straight line between these times of the last span.
        self.moved_s = (0.0, 0.0)
        self._size_s = buffer.size_s
        self._delays_s = {"road": buffer.refill_delay_s, "mirror": buffer.mirror_grace_s}
        self._role, self._role_start_s, self._left_road_s = "", 0.0, math.inf

    def advance(self, span: Span) -> Sequence[Event]:
        role = self._roles[span.zone]
        if role != self._role:
            self._role, self._role_start_s = role, span.start_s
        counted = span.zone in self._counted
        self._left_road_s = min(self._left_road_s, span.start_s) if counted else math.inf
        from_s = min(max(span.start_s, self._role_start_s + self._delays_s.get(role, 0.0)), span.end_s)
        available_s = span.end_s - from_s if span.seen else 0.0
        room_s = self._size_s - self.level_s if role == "road" else self.level_s if counted else 0.0
        change_s = min(available_s, room_s)
        self.level_s += change_s if role == "road" else -change_s
        self.moved_s = (from_s, from_s + change_s)
        if span.zone is None or self.level_s > TOLERANCE_S:
            self.ongoing = None
        elif counted and self.ongoing:
            self.ongoing.end_s = span.end_s
        elif counted and available_s > 0:
            return [self._raise(span, self._left_road_s, from_s + change_s)]
        return ()


def make_rules(settings: Settings, tasks: Sequence[Task] = ()) -> list[Rule]:
    """Fresh rules for one session, from every enabled profile."""
    rules: list[Rule] = []
    for name, profile in settings.profiles.items():
        if not profile.enabled:
            continue
        if profile.long_glance:
            rules.append(LongGlance(settings, name, profile.long_glance))
        if profile.glance_at_speed:
            rules.append(GlanceAtSpeed(settings, name, profile.glance_at_speed))
        if profile.time_sharing:
            rules.append(TimeSharing(settings, name, profile.time_sharing))
        if profile.task_total:
            rules.append(TaskTotal(settings, name, profile.task_total, tasks))
        if profile.buffer:
            rules.append(Buffer(settings, name, profile.buffer))
    return rules


def _amount(limit: Limit) -> str:
    return f"{limit.limit_s:g} s" if limit.inclusive else f"over {limit.limit_s:g} s"
