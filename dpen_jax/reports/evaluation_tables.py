"""An evaluation's metrics in words and tables, for its page and for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from dpen_jax.core.frames_table import UNKNOWN_SUBJECT
from dpen_jax.core.name_lists import counted, some_of
from dpen_jax.reports.page import UNKNOWN, number, percent
from dpen_jax.reports.tables import Table, interval

Metrics = Mapping[str, Any]

PROTOCOLS = {
    "table": "the table's own splits",
    "session": "split by session",
    "subject": "split by driver",
    "time": "split in time",
    "leave_one_out": "one driver left out",
    "other_table": "not the training table",
}
_FEW_SESSIONS = 5
_NAMES_SHOWN = 8


def print_metrics(metrics: Metrics) -> None:
    print(scope(metrics))
    if metrics["methods"]:
        figures_table(metrics["task"], "method", metrics["methods"]).print()
    if metrics.get("within_radius") is not None:
        print(f"{percent(metrics['within_radius'])} of the truths lie within the model's radius.")
    if analysis := metrics.get("configurations"):
        groups = counted(len(analysis["groups"]), "combination")
        print(f"Mean entropy {number(analysis['mean_entropy'], 2)} over {groups} of {', '.join(analysis['columns'])}.")
    for caveat in caveats(metrics):
        print(caveat)


def scope(metrics: Metrics) -> str:
    """What the figures were measured on."""
    rows = "All rows" if metrics["split"] == "all" else f"The {metrics['split']} split"
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in metrics["skipped_by_reason"].items())
    return (
        f"{rows} ({PROTOCOLS[metrics['protocol']]}; {drivers(metrics['subjects'], metrics['shared_subjects'])}): "
        f"{counted(metrics['count'], 'frame')} scored from {counted(len(metrics['sessions']), 'session')}, "
        f"{metrics['skipped']:,} skipped{f' ({reasons})' if reasons else ''}."
    )


def drivers(subjects: Sequence[str], shared: Sequence[str]) -> str:
    if list(subjects) == [UNKNOWN_SUBJECT]:
        return "drivers not identified"
    if not shared:
        return counted(len(subjects), "unseen driver")
    return f"{len(shared)} of {counted(len(subjects), 'driver')} seen in training"


def caveats(metrics: Metrics) -> list[str]:
    notes = []
    if trained := metrics["trained_sessions"]:
        notes.append(
            f"The model was trained on these very sessions, which flatters it: {some_of(trained, _NAMES_SHOWN)}."
        )
    elif shared := [subject for subject in metrics["shared_subjects"] if subject != UNKNOWN_SUBJECT]:
        notes.append(
            f"The model was trained on other sessions of drivers with these names: {some_of(shared, _NAMES_SHOWN)}."
        )
    if outside := metrics["skipped_by_reason"].get("outside_window"):
        notes.append(f"In {counted(outside, 'frame')} the face is outside the window that the model was trained with.")
    sessions = len(metrics.get("by_session", ()))
    if sessions == 1:
        notes.append("One session gives no confidence interval.")
    elif 1 < sessions < _FEW_SESSIONS:
        notes.append(f"Intervals from only {sessions} sessions are likely to be too narrow.")
    return notes + metrics["notes"]


def figures_table(task: str, heading: str, figures: Mapping[str, Metrics], intervals: bool = True) -> Table:
    """A row for each method, subject or session."""
    rows = [
        {heading: name, "frames": f"{own['count']:,}", **(_gaze_cells if task == "gaze" else _zone_cells)(own)}
        for name, own in figures.items()
    ]
    keys = [key for key in rows[0] if intervals or not key.endswith("95% interval")]
    return Table([key.rpartition(": ")[2] for key in keys], [[row[key] for key in keys] for row in rows])


def zone_accuracy_table(metrics: Metrics) -> Table:
    methods = metrics["methods"]
    rows = [
        [zone, f"{frames:,}", *(percent(own["accuracy_by_zone"][zone]) for own in methods.values())]
        for zone, frames in metrics["frames_by_zone"].items()
    ]
    return Table(["zone", "frames", *methods], rows)


def configurations_table(analysis: Metrics) -> Table:
    rows = [
        [
            *group["values"],
            f"{group['count']:,}",
            group["commonest_zone"] or UNKNOWN,
            percent(max(group["shares"]), 0),
            number(group["entropy"], 2),
        ]
        for group in analysis["groups"]
    ]
    return Table([*analysis["columns"], "frames", "commonest zone", "its share", "entropy"], rows)


def _gaze_cells(figures: Metrics) -> dict[str, str]:
    return {
        "mean px": number(figures["mean_error_px"]),
        "mean: 95% interval": interval(figures["mean_error_px_interval"], number),
        "median px": number(figures["median_error_px"]),
        "median: 95% interval": interval(figures["median_error_px_interval"], number),
        "mean °": number(figures["mean_error_deg"], 2),
        "median °": number(figures["median_error_deg"], 2),
        "AUC": number(figures["auc"], 4),
    }


def _zone_cells(figures: Metrics) -> dict[str, str]:
    return {
        "no answer": f"{figures['unanswered']:,}",
        "macro accuracy": percent(figures["macro_accuracy"]),
        "macro: 95% interval": interval(figures["macro_accuracy_interval"], percent),
        "micro accuracy": percent(figures["micro_accuracy"]),
        "micro: 95% interval": interval(figures["micro_accuracy_interval"], percent),
    }
