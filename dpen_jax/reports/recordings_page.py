"""The quality report of `prepare --format recordings`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import SIMULATED_NOTE
from dpen_jax.core.name_lists import counted
from dpen_jax.reports.page import clock, number, percent, write_page
from dpen_jax.reports.plots import chart, chart_uri, image_uri
from dpen_jax.reports.tables import Table

Report = Mapping[str, Any]

_REJECTIONS = {
    "no_match": "the glasses' view does not match the scene, as when the head is turned away",
    "outside_scene": "the point falls outside the scene picture",
    "cabin": "the scene camera sees nothing like it there: the dashboard, a pillar or a mirror",
    "doubtful": "the surroundings of the point match too weakly",
    "unreadable": "a frame could not be decoded",
}
# Below this, or above the gap, an alignment rests on too little of the recording to go unremarked.
_LOW_CONFIDENCE, _LONG_GAP_S = 0.3, 10.0
_LOW_YIELD = 0.5


def write_recordings_page(
    path: PathLike, report: Report, contact_sheets: Mapping[str, Sequence[tuple[float, str, np.ndarray]]]
) -> None:
    sessions = [
        {
            "name": name,
            "warnings": _warnings(report["sessions"][name]),
            "chart": _wander_chart(report["sessions"][name]["glasses"]),
            "strips": [(image_uri(strip, 1400), _caption(time_s, verdict)) for time_s, verdict, strip in sheet],
        }
        for name, sheet in contact_sheets.items()
    ]
    write_page(
        path,
        "recordings.html",
        title="Data set quality",
        subtitle=f"{counted(len(sessions), 'session')} prepared, {len(report['failures'])} failed",
        simulated=report["simulated"],
        failures=report["failures"],
        counts=_counts_table(report),
        rejections=_REJECTIONS,
        alignment=_alignment_table(report),
        checks=_check_tables(report),
        sessions=sessions,
    )


def print_recordings_summary(report: Report) -> None:
    for table in (_counts_table(report), *_check_tables(report)):
        table.print()
    if report["simulated"]:
        print(SIMULATED_NOTE)
    for name, session in report["sessions"].items():
        for warning in _warnings(session):
            print(f"{name}: {warning}")


def _counts_table(report: Report) -> Table:
    counts = {
        name: [
            *(session["frames"], _with_gaze(session), session["verdicts"]["ok"]),
            *(session["verdicts"][reason] for reason in _REJECTIONS),
            *(session["unaligned"], session["excluded"]),
        ]
        for name, session in report["sessions"].items()
    }
    counts[f"total of {len(counts)}"] = np.sum(list(counts.values()), axis=0).tolist()
    headers = ["session", "frame triplets", "with gaze", "with scene point", *_REJECTIONS, "unaligned", "excluded"]
    return Table(headers, [[name, *(f"{count:,}" for count in own)] for name, own in counts.items()])


def _alignment_table(report: Report) -> Table:
    headers = ["session", "tracker", "scene by", "offset", "drift", "confidence"]
    headers += ["glasses by", "first offset", "wander", "matched moments", "longest gap"]
    rows = []
    for name, session in report["sessions"].items():
        scene, glasses, offsets_s = session["scene"], session["glasses"], session["glasses"]["offsets_s"]
        measured = glasses["method"] != "given"
        row = [name, session["tracker"], scene["method"], number(scene["offset_s"], 4, "s")]
        row += [number(scene["drift"] * 1e6, 0, "ppm"), percent(scene["confidence"], 0)]
        row += [glasses["method"], number(offsets_s[0], 3, "s")]
        row += [number(1000 * np.ptp(offsets_s) if measured else None, 0, "ms"), f"{len(offsets_s) * measured:,}"]
        rows.append([*row, number(glasses["longest_gap_s"], 1, "s")])
    return Table(headers, rows, text_columns=2)


def _check_tables(report: Report) -> list[Table]:
    tables = []
    measures = ("median", "mean", "max")
    if points := report.get("checked_points"):
        rows = [[f"{measure} error", number(points[f"{measure}_error_px"], 1, "px")] for measure in measures]
        kept = f"{points['kept']:,} of {points['attainable']:,} ({percent(points['kept_fraction'])})"
        wrong = f"{points['wrongly_labelled']:,} of {points['without_true_point']:,}"
        rows += [
            ["kept, of those with gaze in the glasses", kept],
            ["labelled, of those marked as having no point", wrong],
        ]
        rows += [["at no moment of the table", f"{points['not_in_table']:,}"]]
        tables.append(Table(["checked points", f"{points['checked']:,}"], rows))
    if times := report.get("checked_times"):
        rows = [
            [video, f"{own['checked']:,}", *(number(own[f"{measure}_error_ms"], 2, "ms") for measure in measures)]
            for video, own in times.items()
        ]
        tables.append(Table(["clock", "checked times", *(f"{measure} error" for measure in measures)], rows))
    return tables


def _warnings(session: Report) -> list[str]:
    warnings = []
    if (confidence := session["scene"]["confidence"]) is not None and confidence < _LOW_CONFIDENCE:
        warnings.append(f"Only {percent(confidence, 0)} of the face and scene sound matches; drift may be missed.")
    if session["glasses"]["method"] == "given":
        warnings.append("The glasses keep the given offset throughout; any wander of their clock is uncorrected.")
    elif session["glasses"]["longest_gap_s"] > _LONG_GAP_S:
        warnings.append(f"The glasses' clock went unmatched for up to {session['glasses']['longest_gap_s']:.0f} s.")
    if session["verdicts"]["ok"] < _LOW_YIELD * _with_gaze(session):
        warnings.append("Most gaze got no scene point. Check that the videos belong together, and any offsets.")
    return warnings


def _with_gaze(session: Report) -> int:
    return session["frames"] - session["verdicts"]["no_gaze"]


def _caption(time_s: float, verdict: str) -> str:
    return f"{clock(time_s)}, " + (f"rejected: {_REJECTIONS[verdict]}." if verdict in _REJECTIONS else "kept.")


def _wander_chart(glasses: Report) -> str | None:
    if glasses["method"] == "given":
        return None
    with chart(height_in=1.9) as figure:
        axes = figure.subplots()
        axes.plot(glasses["face_times_s"], glasses["offsets_s"], marker=".", markersize=4, linewidth=1)
        axes.ticklabel_format(useOffset=False)
        axes.set(xlabel="face video time (s)", ylabel="glasses offset (s)")
        return chart_uri(figure)
