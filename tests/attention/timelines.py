"""Scripted drives: a list of (zone, seconds) becomes frames, a session or a track file."""

import dataclasses
import math

import numpy as np

from dpen_jax.attention.analysis import analyse_session
from dpen_jax.attention.live import LiveAlerts
from dpen_jax.attention.profiles import load_settings
from dpen_jax.attention.sessions import read_sessions
from dpen_jax.attention.summary import summarise
from dpen_jax.core.sheets import sheet_writer

SETTINGS = load_settings()
ROAD = ("forward", 3)
RATES = (24, 30, "uneven")


def frames(script, rate=30, start_s=0.0):
    """Rows as dicts. A step may end with other columns. The frame rate may be "uneven"."""
    random, rows, now_s = np.random.default_rng(0), [], start_s
    for zone, length_s, *columns in script:
        if rate == "uneven":
            steps_s = random.uniform(0.3, 1.7, math.ceil(length_s * 27))
            offsets_s = (np.cumsum(steps_s) - steps_s) * length_s / steps_s.sum()
        else:
            assert math.isclose(length_s * rate, round(length_s * rate)), "not a whole number of frames"
            offsets_s = np.arange(round(length_s * rate)) / rate
        rows += [
            {"time_s": round(now_s + offset_s, 6), "zone": zone, **dict(*columns)} for offset_s in offsets_s.tolist()
        ]
        now_s += length_s
    return rows


def near(limit_s, side, rate):
    """The limit, or the nearest length below (-1) or above (1) it: one frame, or 2 ms at an uneven rate."""
    return limit_s + side * (0.002 if rate == "uneven" else 1 / rate)


def write_track(path, rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with sheet_writer(path, columns) as write_row:
        for row in rows:
            write_row(map(row.get, columns))
    return path


def analyse(folder, rows, settings=SETTINGS, tasks=()):
    sessions, _ = read_sessions(write_track(folder / "track.csv", rows), settings)
    return [analyse_session(session, settings, tasks) for session in sessions]


def measure(folder, rows, settings=SETTINGS, tasks=()):
    return summarise(analyse(folder, rows, settings, tasks), settings)


def events(folder, rows, settings=SETTINGS, tasks=()):
    """The events of the track file, once it is checked that live alerts give the same."""
    (analysis,) = analyse(folder, rows, settings, tasks)
    alerts = LiveAlerts(settings, tasks)
    live = [event for row in rows for event in alerts.update(row["time_s"], row["zone"], row.get("speed_kmh"))]
    live += alerts.finish()
    ordered = [
        sorted(map(dataclasses.astuple, found), key=lambda e: (*e[:3], e[5])) for found in (live, analysis.events)
    ]
    assert [event[:4] for event in ordered[0]] == [event[:4] for event in ordered[1]]
    np.testing.assert_allclose(*([event[4:6] for event in found] for found in ordered), atol=2e-4)
    # The last frame lasts one usual step, which live alerts know only from recent frames.
    np.testing.assert_allclose(*([event[6] for event in found] for found in ordered), atol=0.03)
    return analysis.events
