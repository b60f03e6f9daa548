"""Scores a track's glances, zones and radius against a table with a label for every frame, such as a simulated drive.

  python -m dpen_jax.predict --table drive/frames.csv --out track.csv
  python -m dpen_jax.evaluation.glance_accuracy --table drive/frames.csv --track track.csv

Prints JSON. True glances come from the table's glance_zone column if it has one, and otherwise from zone.
If the labels are only left, forward and right, then rearview and center_stack count as right.
"""

import collections
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from dpen_jax.attention.glances import LONG_GLANCE_S, Glance, find_glances, off_road_glances, settled_spans
from dpen_jax.attention.profiles import load_settings
from dpen_jax.attention.sessions import read_sessions
from dpen_jax.attention.spans import TOLERANCE_S
from dpen_jax.core import cli
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import FrameRow, read_frames_table
from dpen_jax.core.sheets import Sheet, read_sheet, sheet_writer

LENGTH_TOLERANCE_S = 0.2
_SHORT_CHECK_S = (0.25, 0.6)
_DOWN_ZONES = ("speedometer", "center_stack", "lap")

Data = dict[str, Any]


def score_track(table: PathLike, track: PathLike, split: str | None = None, subjects: Sequence[str] = ()) -> Data:
    """`track` is what `predict --table` wrote for `table`. With `split` or `subjects`, only those rows count."""
    rows = read_frames_table(table).rows
    sheet = read_sheet(track, required=("zone", "x_px", "y_px", "radius_px"))
    if len(sheet) != len(rows):
        raise UserError(f"{track} has {len(sheet)} rows and {table} has {len(rows)}. Make it with predict --table.")
    kept = [row for row in rows if split in (None, row.split) and (not subjects or row.subject in subjects)]
    if not kept:
        raise UserError(f"{table} has no such row. Check --split and --subjects.")
    glance_zones = read_sheet(table, required=("face",), optional=("glance_zone",)).text("glance_zone")
    zones = sheet.text("zone")
    true, found = [glance_zones[row.index] or row.zone for row in kept], [zones[row.index] for row in kept]
    scores = {"sessions": len({row.session for row in kept}), "frames": len(kept)}
    timed = any(row.face.time_s is not None for row in kept)
    return scores | (_glances(kept, true, found) if timed else {}) | _zones(kept, found) | _radius(kept, sheet)


def _glances(rows: Sequence[FrameRow], true: Sequence[str | None], found: Sequence[str]) -> Data:
    """Glances as the attention report finds them, in the labels and in the track."""
    errors_s, checks_kept, false_long, counts = [], [], 0, collections.Counter[str]()
    for (true_away, true_all), (away, every) in zip(_find(rows, true), _find(rows, found), strict=True):
        for glance in true_away:
            match = max(away, key=lambda other: _overlap_s(glance, other), default=None)
            match = match if match and _overlap_s(glance, match) > 0 else None
            if _length_s(glance) > LONG_GLANCE_S:
                errors_s.append(abs(_length_s(match) - _length_s(glance)) if match else np.inf)
            elif _SHORT_CHECK_S[0] <= _length_s(glance) <= _SHORT_CHECK_S[1]:
                checks_kept.append(match is not None)
        for glance in away:
            really_away_s = sum(_overlap_s(glance, other) for other in true_away)
            false_long += _length_s(glance) > LONG_GLANCE_S and really_away_s < _length_s(glance) / 2
        counts.update(true=len(true_all), found=len(every))
    long = {
        "count": len(errors_s),
        "found": int(np.isfinite(errors_s).sum()),
        "within_0.2_s": int(np.sum(np.array(errors_s) <= LENGTH_TOLERANCE_S + TOLERANCE_S)),
        "false": false_long,
    }
    short = {"count": len(checks_kept), "found": sum(checks_kept)}
    return {"long_glances": long, "short_checks": short, "all_glances": dict(counts)}


def _find(rows: Sequence[FrameRow], zones: Sequence[str | None]) -> list[tuple[list[Glance], list[Glance]]]:
    """For each session, its glances off the road and its glances at each zone."""
    settings = load_settings()
    with tempfile.TemporaryDirectory() as folder:
        with sheet_writer(path := Path(folder, "zones.csv"), ("session", "time_s", "zone")) as write_row:
            for row, zone in sorted(zip(rows, zones, strict=True), key=lambda pair: pair[0].face.time_s or 0):
                write_row((row.session, row.face.time_s, zone))
        spans = [settled_spans(session, settings) for session in read_sessions(path, settings)[0]]
    return [(off_road_glances(each, settings), find_glances(each)) for each in spans]


def _zones(rows: Sequence[FrameRow], found: Sequence[str]) -> Data:
    labelled = [(row.zone, zone) for row, zone in zip(rows, found, strict=True) if row.zone]
    names = sorted({true for true, _ in labelled})
    if set(names) == {"forward", "left", "right"}:
        labelled = [(true, "right" if zone in ("rearview", "center_stack") else zone) for true, zone in labelled]
    recalls = {name: _share([zone == name for true, zone in labelled if true == name]) for name in names}
    return {
        "macro_accuracy": _share(list(recalls.values())),
        "zone_recall": recalls,
        "down_called_closed": _share([zone == "eyes_closed" for true, zone in labelled if true in _DOWN_ZONES]),
        "closed_called_down": _share([zone in _DOWN_ZONES for true, zone in labelled if true == "eyes_closed"]),
    }


def _radius(rows: Sequence[FrameRow], track: Sheet) -> Data:
    given = np.stack([track.numbers(name) for name in ("x_px", "y_px", "radius_px")], axis=1)
    pairs = [(row.point_px, given[row.index]) for row in rows if row.point_px and not np.isnan(given[row.index]).any()]
    if not pairs:
        return {}
    truths, points = map(np.array, zip(*pairs, strict=True))
    errors_px = np.linalg.norm(points[:, :2] - truths, axis=1)
    scores = {"count": len(pairs), "mean_error_px": errors_px.mean(), "mean_radius_px": points[:, 2].mean()}
    return {
        "points": {k: round(v, 1) for k, v in scores.items()} | {"within_radius": _share(errors_px <= points[:, 2])}
    }


def _share(values: Any) -> float | None:
    return round(float(np.mean(values)), 4) if len(values) else None


def _length_s(glance: Glance) -> float:
    return glance.end_s - glance.start_s


def _overlap_s(one: Glance, other: Glance) -> float:
    return max(min(one.end_s, other.end_s) - max(one.start_s, other.start_s), 0)


if __name__ == "__main__":
    _TABLE = flags.DEFINE_string("table", None, "The frames table with the truth.", required=True)
    _TRACK = flags.DEFINE_string("track", None, "The track that predict --table wrote for it.", required=True)
    _SPLIT = flags.DEFINE_enum("split", None, ["train", "validation", "test"], "Score only these rows.")
    _SUBJECTS = flags.DEFINE_list("subjects", [], "Score only these drivers.")
    cli.run(lambda: print(json.dumps(score_track(_TABLE.value, _TRACK.value, _SPLIT.value, _SUBJECTS.value), indent=1)))
