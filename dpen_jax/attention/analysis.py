"""Runs the rules and measures over one session."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from dpen_jax.attention.eyes import Closure, RoadCenter, eye_closure, road_center
from dpen_jax.attention.glances import Glance, find_glances, off_road_glances, settled_spans
from dpen_jax.attention.profiles import Settings
from dpen_jax.attention.rules import Buffer, Event, make_rules
from dpen_jax.attention.sessions import Session
from dpen_jax.attention.spans import Span
from dpen_jax.attention.tasks import Task


@dataclasses.dataclass(frozen=True)
class BufferTrace:
    """The corners of AttenD's level over time; it runs straight between them."""

    time_s: np.ndarray
    level_s: np.ndarray
    # Whether the gaze is known from each corner to the next.
    known: np.ndarray


@dataclasses.dataclass(frozen=True)
class Analysis:
    session: Session
    tasks: Sequence[Task]
    spans: Sequence[Span]
    glances: Sequence[Glance]
    off_road: Sequence[Glance]
    events: Sequence[Event]
    buffer: BufferTrace | None
    road_center: RoadCenter | None
    closure: Closure | None

    @property
    def start_s(self) -> float:
        return self.spans[0].start_s

    @property
    def end_s(self) -> float:
        return self.spans[-1].end_s


def analyse_session(session: Session, settings: Settings, tasks: Sequence[Task] = ()) -> Analysis:
    """Uses those of `tasks` that belong to this session."""
    tasks = [task for task in tasks if task.session == session.name]
    spans = settled_spans(session, settings)
    events: list[Event] = []
    trace = None
    for rule in make_rules(settings, tasks):
        if isinstance(rule, Buffer) and trace is None:
            trace = _trace_buffer(rule, spans, events)
        else:
            events += [event for span in spans for event in rule.advance(span)]
    return Analysis(
        session=session,
        tasks=tasks,
        spans=spans,
        glances=find_glances(spans),
        off_road=off_road_glances(spans, settings),
        events=sorted(events, key=lambda event: event.alert_s),
        buffer=trace,
        road_center=road_center(session, settings),
        closure=eye_closure(session, settings),
    )


def _trace_buffer(rule: Buffer, spans: Sequence[Span], events: list[Event]) -> BufferTrace:
    times_s, levels_s = [spans[0].start_s], [rule.level_s]
    for span in spans:
        events += rule.advance(span)
        times_s += (*rule.moved_s, span.end_s)
        levels_s += (levels_s[-1], rule.level_s, rule.level_s)
    known = np.repeat([span.zone is not None and span.seen for span in spans], 3)
    return BufferTrace(np.array(times_s), np.array(levels_s), known)
