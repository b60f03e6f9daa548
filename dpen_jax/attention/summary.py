"""The numbers of a report, as plain data: what report.json holds and the page shows."""

import bisect
import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpen_jax.attention.analysis import Analysis
from dpen_jax.attention.glances import count_transitions, glance_measures, off_road_glances
from dpen_jax.attention.objects import VERDICTS, ObjectVerdict
from dpen_jax.attention.profiles import Settings
from dpen_jax.attention.rules import GlanceAtSpeed, Rule, TaskTotal, make_rules
from dpen_jax.attention.spans import TOLERANCE_S, Span
from dpen_jax.attention.tasks import Task

FORMAT_VERSION = 1
NOT_ASSESSED = "not assessed"
_DECIMALS = 4

Data = dict[str, Any]


def summarise(
    analyses: Sequence[Analysis], settings: Settings, objects: Sequence[ObjectVerdict] | str = "needs boxes"
) -> Data:
    """`objects` holds the verdicts, or the reason why there are none."""
    summary = {
        "format_version": FORMAT_VERSION,
        "overall": _measures(analyses, settings),
        "sessions": {each.session.name: _measures([each], settings) for each in analyses},
        "rules": [_rule_outcome(rule, analyses) for rule in make_rules(settings)],
        "events": [
            {"session": each.session.name, **dataclasses.asdict(event)} for each in analyses for event in each.events
        ],
        "tasks": [_task_measures(task, each, settings) for each in analyses for task in each.tasks],
        "objects": _not_assessed(objects) if isinstance(objects, str) else _object_counts(objects),
    }
    glances = [
        {
            "session": each.session.name,
            "zone": glance.zone,
            "start_s": round(glance.start_s, _DECIMALS),
            "duration_s": round(glance.end_s - glance.start_s, _DECIMALS),
        }
        for each in analyses
        for glance in each.glances
    ]
    return _rounded(summary) | {"settings": settings.model_dump(exclude_none=True), "glances": glances}


def _measures(analyses: Sequence[Analysis], settings: Settings) -> Data:
    by_zone = collections.defaultdict(list)
    transitions: collections.Counter[tuple[str, str]] = collections.Counter()
    for each in analyses:
        transitions += count_transitions(each.glances)
        for glance in each.glances:
            by_zone[glance.zone].append(glance)
    duration_s = math.fsum(each.end_s - each.start_s for each in analyses)
    known_s = math.fsum(glance.seen_s for each in analyses for glance in each.glances)
    zones = {
        zone: {"role": role, **glance_measures(by_zone[zone], known_s)}
        for zone, role in settings.zones.items()
        if zone in by_zone
    }
    return {
        "start_s": analyses[0].start_s if len(analyses) == 1 else None,
        "duration_s": duration_s,
        "known_s": known_s,
        "unknown_s": max(duration_s - known_s, 0.0),
        "coverage": known_s / duration_s,
        **{
            f"{role}_s": math.fsum(zone["total_s"] for zone in zones.values() if zone["role"] == role)
            for role in ("road", "mirror", "away")
        },
        "eyes_off_road": glance_measures([glance for each in analyses for glance in each.off_road], known_s),
        "zones": zones,
        "transitions": [{"from": a, "to": b, "count": count} for (a, b), count in transitions.most_common()],
        "road_center": _road_center(analyses),
        "attend": _attend(analyses) if known_s else _not_assessed("the gaze is never known"),
        "perclos": _perclos(analyses),
    }


def _road_center(analyses: Sequence[Analysis]) -> Data:
    found = [each.road_center for each in analyses if each.road_center]
    if not found:
        return _not_assessed("needs yaw_deg and pitch_deg")
    mode = {"yaw_deg": found[0].yaw_deg, "pitch_deg": found[0].pitch_deg} if len(analyses) == 1 else {}
    return _assessed(share=sum(each.inside_s for each in found) / sum(each.known_s for each in found), **mode)


def _attend(analyses: Sequence[Analysis]) -> Data:
    traces = [each.buffer for each in analyses if each.buffer]
    if not traces:
        return _not_assessed("no profile has a buffer")
    known_s = np.concatenate([np.diff(trace.time_s) * trace.known for trace in traces])
    level_s = np.concatenate([(trace.level_s[1:] + trace.level_s[:-1]) / 2 for trace in traces])
    empty_s = float(known_s[level_s <= TOLERANCE_S].sum())
    return _assessed(
        mean_level_s=float(np.average(level_s, weights=known_s)),
        lowest_level_s=float(min(trace.level_s.min() for trace in traces)),
        empty_s=empty_s,
        empty_share=empty_s / float(known_s.sum()),
    )


def _perclos(analyses: Sequence[Analysis]) -> Data:
    found = [each.closure for each in analyses if each.closure and each.closure.known_s]
    if not found:
        return _not_assessed("needs eye_openness or an eyes_closed zone")
    windows = np.concatenate([each.window_share for each in found])
    return _assessed(
        share=sum(each.closed_s for each in found) / sum(each.known_s for each in found),
        worst_window=None if np.isnan(windows).all() else float(np.nanmax(windows)),
    )


def _rule_outcome(rule: Rule, analyses: Sequence[Analysis]) -> Data:
    """`assessed_s` is the time in which the rule had all that it needs."""
    outcome = {"profile": rule.profile, "title": rule.title, "rule": rule.name, "description": rule.description}
    needs = "a known gaze"
    spans = [span for each in analyses for span in each.spans]
    if isinstance(rule, GlanceAtSpeed):
        needs, spans = "speed_kmh in the track", [span for span in spans if not math.isnan(span.speed_kmh)]
    elif isinstance(rule, TaskTotal):
        needs = "task intervals (--tasks)"
        spans = [span for each in analyses for task in each.tasks for span in _spans_in(task, each)]
    assessed_s = math.fsum(end_s - start_s for start_s, end_s, zone, _, seen in spans if seen and zone is not None)
    if not assessed_s:
        return outcome | _not_assessed(f"needs {needs if not spans else 'a known gaze'}") | {"events": None}
    count = sum((event.profile, event.rule) == (rule.profile, rule.name) for each in analyses for event in each.events)
    return outcome | _assessed(events=count, assessed_s=assessed_s)


def _spans_in(task: Task, analysis: Analysis) -> list[Span]:
    first = bisect.bisect_right(analysis.spans, task.start_s, key=lambda span: span.end_s)
    last = bisect.bisect_left(analysis.spans, task.end_s, key=lambda span: span.start_s)
    return [
        span._replace(start_s=max(span.start_s, task.start_s), end_s=min(span.end_s, task.end_s))
        for span in analysis.spans[first:last]
    ]


def _task_measures(task: Task, analysis: Analysis, settings: Settings) -> Data:
    spans = _spans_in(task, analysis)
    known_s = math.fsum(span.end_s - span.start_s for span in spans if span.seen and span.zone is not None)
    return dataclasses.asdict(task) | {
        "coverage": known_s / (task.end_s - task.start_s),
        "eyes_off_road": glance_measures(off_road_glances(spans, settings), known_s) if known_s else None,
    }


def _object_counts(verdicts: Sequence[ObjectVerdict]) -> Data:
    labels: dict[str, dict[str, int]] = collections.defaultdict(lambda: dict.fromkeys(VERDICTS, 0))
    for each in verdicts:
        labels[each.label][each.verdict] += 1
    return _assessed(labels=dict(sorted(labels.items())), items=[dataclasses.asdict(each) for each in verdicts])


def _assessed(**values: Any) -> Data:
    return {"status": "assessed", **values}


def _not_assessed(reason: str) -> Data:
    return {"status": NOT_ASSESSED, "reason": reason}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return round(value, _DECIMALS) if isinstance(value, float) else value
