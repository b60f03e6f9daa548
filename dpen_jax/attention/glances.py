"""Glances and their measures, after ISO 15007."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dpen_jax.attention.profiles import Settings
from dpen_jax.attention.sessions import UNKNOWN, Session
from dpen_jax.attention.spans import GlanceFilter, Span, reaches

LONG_GLANCE_S = 2.0


@dataclasses.dataclass(slots=True)
class Glance:
    zone: str
    start_s: float
    end_s: float
    # Its length less the dropouts inside it.
    seen_s: float


def settled_spans(session: Session, settings: Settings) -> list[Span]:
    """The whole session, without flicker and blinks. Speeds are rounded down to the nearest limit of any profile."""
    glance_filter = GlanceFilter(settings.glances)
    spans = [settled for run in _runs(session, settings) for settled in glance_filter.push(run)]
    # A noisy tracker leaves many pieces of each glance, and every rule would step through them all.
    joined: list[Span] = []
    for _, pieces in itertools.groupby(spans + glance_filter.flush(), lambda span: span[2:]):
        first, *rest = pieces
        joined.append(first._replace(end_s=rest[-1].end_s) if rest else first)
    return joined


def find_glances(spans: Iterable[Span], names: Mapping[str, str] | None = None) -> list[Glance]:
    """Joins neighbouring spans of one zone. With `names`, zones are renamed first, and may become one."""
    glances: list[Glance] = []
    previous = None
    for start_s, end_s, zone, _, seen in spans:
        if zone is not None:
            zone = names[zone] if names else zone
            if zone != previous:
                glances.append(Glance(zone, start_s, end_s, 0.0))
            glances[-1].end_s = end_s
            glances[-1].seen_s += (end_s - start_s) * seen
        previous = zone
    return glances


def off_road_glances(spans: Iterable[Span], settings: Settings) -> list[Glance]:
    """Each unbroken time off the road, whichever zones it visits."""
    names = {zone: "road" if role == "road" else "off_road" for zone, role in settings.zones.items()}
    return [glance for glance in find_glances(spans, names) if glance.zone == "off_road"]


def glance_measures(glances: Sequence[Glance], known_s: float) -> dict[str, Any]:
    """Rates and shares are of `known_s`, the time in which the gaze is known."""
    lengths_s = [glance.end_s - glance.start_s for glance in glances]
    total_s = math.fsum(glance.seen_s for glance in glances)
    return {
        "count": len(glances),
        "total_s": total_s,
        "mean_s": math.fsum(lengths_s) / len(glances) if glances else None,
        "longest_s": max(lengths_s, default=None),
        "over_2_s": sum(reaches(length_s, LONG_GLANCE_S, inclusive=False) for length_s in lengths_s),
        "per_minute": 60 * len(glances) / known_s if known_s else None,
        "share": total_s / known_s if known_s else None,
    }


def count_transitions(glances: Sequence[Glance]) -> collections.Counter[tuple[str, str]]:
    """Moves from one zone to the next within a session. None is counted across unknown time."""
    return collections.Counter((a.zone, b.zone) for a, b in itertools.pairwise(glances) if a.end_s == b.start_s)


def _runs(session: Session, settings: Settings) -> Iterator[Span]:
    limits_kmh = sorted(limit.from_kmh for profile in settings.profiles.values() for limit in profile.glance_at_speed)
    rows = np.flatnonzero(session.length_s > 0)
    zone, speed_kmh = session.zone[rows], session.speed_kmh[rows]
    start_s, end_s = session.time_s[rows], session.end_s[rows]
    band = np.where(np.isnan(speed_kmh), UNKNOWN, np.searchsorted(limits_kmh, speed_kmh, side="right"))
    changes = (np.diff(zone) != 0) | (np.diff(band) != 0) | (start_s[1:] > end_s[:-1])
    first = np.flatnonzero(np.append(True, changes))
    last = np.append(first[1:], len(rows)) - 1
    names = np.array([*session.zone_names, None], dtype=object)[zone[first]]
    speeds_kmh = np.array([-math.inf, *limits_kmh, math.nan], dtype=object)[band[first]]
    reached_s = float(start_s[0])
    for run in map(Span, start_s[first].tolist(), end_s[last].tolist(), names.tolist(), speeds_kmh.tolist()):
        if run.start_s > reached_s:
            yield Span(reached_s, run.start_s, None)
        yield run
        reached_s = run.end_s
