"""A sweep's comparison as a page, a CSV and a table in the terminal."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import SIMULATED_NOTE
from dpen_jax.core.sheets import sheet_writer
from dpen_jax.reports.evaluation_charts import short
from dpen_jax.reports.evaluation_tables import PROTOCOLS, drivers
from dpen_jax.reports.page import UNKNOWN, number, percent, write_page
from dpen_jax.reports.plots import BLUE, GREY, ORANGE, chart, chart_uri
from dpen_jax.reports.tables import Table, interval

Comparison = Mapping[str, Any]

_SCORE = {"gaze": "mean px", "zones": "macro accuracy"}
_SHOW: dict[str, Callable[[Any], str]] = {"gaze": number, "zones": percent}
_OTHER_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "mean_error_deg": ("mean °", functools.partial(number, decimals=2)),
    "auc": ("AUC", functools.partial(number, decimals=4)),
    "micro_accuracy": ("micro accuracy", percent),
    "ms_per_frame": ("ms a frame", number),
}


def print_comparison(comparison: Comparison) -> None:
    _table(comparison).print()
    if comparison["simulated"]:
        print(SIMULATED_NOTE)
    print(_caveat(comparison))
    if comparison["left_out_drivers"]:
        _left_out_table(comparison).print()


def write_sweep_page(path: PathLike, comparison: Comparison) -> None:
    write_page(
        path,
        "sweep.html",
        title=f"Sweep: {comparison['sweep'].replace('_', ' ')}",
        subtitle=f"Test scores on {Path(comparison['table']).name}",
        simulated=comparison["simulated"],
        comparison=comparison,
        table=_table(comparison),
        caveat=_caveat(comparison),
        chart=_chart(comparison),
        left_out=_left_out_table(comparison),
    )


def write_sweep_csv(path: PathLike, comparison: Comparison) -> None:
    rows = [_csv_cells(row, comparison) for row in comparison["rows"]]
    with sheet_writer(path, list(rows[0])) as write_row:
        for row in rows:
            write_row(row.values())


def _caveat(comparison: Comparison) -> str:
    if any(len(row["score_by_seed"]) > 1 for row in comparison["rows"]):
        return "Intervals resample sessions and seeds, and are too narrow when there are few of either."
    return "Intervals resample sessions only. Before trusting a small difference, repeat the runs with --seeds."


def _csv_cells(row: Comparison, comparison: Comparison) -> dict[str, Any]:
    def with_interval(name: str, value: float | None, bounds: list[float] | None) -> dict[str, Any]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), (value, *(bounds or (None, None))), strict=True))

    return {
        **{key: row[key] for key in ("label", "protocol", "count", "skipped")},
        **{key: len(row[key]) for key in ("runs", "subjects", "shared_subjects", "trained_sessions")},
        **with_interval(comparison["score"], row["score"], row["interval"]),
        "seed_deviation": row["seed_deviation"],
        **with_interval("difference", row["difference"], row["difference_interval"]),
        **{key: row[key] for key in _OTHER_FIGURES if key in row},
        comparison["rival"].replace(" ", "_"): row["rival"],
        "simulated": comparison["simulated"],
    }


def _table(comparison: Comparison) -> Table:
    rows = [_cells(row, comparison["task"], comparison["rival"]) for row in comparison["rows"]]
    headers = [header for header in rows[0] if any(row[header] != UNKNOWN for row in rows)]
    return Table(headers, [[row[header] for header in headers] for row in rows], text_columns=2)


def _cells(row: Comparison, task: str, rival: str) -> dict[str, str]:
    show, seeds = _SHOW[task], row["score_by_seed"].values()
    seen = "sessions seen in training" if row["trained_sessions"] else drivers(row["subjects"], row["shared_subjects"])
    paired = f" ({interval(row['difference_interval'], show)})" if row["difference_interval"] else ""
    return {
        "run": row["label"],
        "tested on": f"{PROTOCOLS[row['protocol']]}; {seen}",
        "frames": f"{row['count']:,}" + (f" ({row['skipped']:,} skipped)" if row["skipped"] else ""),
        _SCORE[task]: show(row["score"]),
        "95% interval": interval(row["interval"], show),
        "each seed": ", ".join(map(show, seeds)) if len(seeds) > 1 else UNKNOWN,
        "less the first row": show(row["difference"]) + paired,
        **{header: show_other(row.get(key)) for key, (header, show_other) in _OTHER_FIGURES.items()},
        rival: show(row["rival"]),
    }


def _left_out_table(comparison: Comparison) -> Table:
    show, score = _SHOW[comparison["task"]], _SCORE[comparison["task"]]
    rows = [
        [row["session"], show(row["driver_seen"]), show(row["driver_left_out"])]
        for row in comparison["left_out_drivers"]
    ]
    return Table(["session", f"{score}, driver seen", f"{score}, driver left out"], rows)


def _chart(comparison: Comparison) -> str:
    rows, task = comparison["rows"], comparison["task"]
    places = np.arange(len(rows))
    with chart(10, 1.2 + 0.3 * len(rows)) as figure:
        axes = figure.subplots()
        axes.hlines(places, *np.array([row["interval"] or (np.nan, np.nan) for row in rows]).T, color=BLUE)
        axes.plot([row["score"] for row in rows], places, "o", color=BLUE, label="model, with its 95% interval")
        seeds = [(score, place) for place, row in enumerate(rows) for score in row["score_by_seed"].values()]
        if len(seeds) > len(rows):
            axes.plot(*zip(*seeds, strict=True), "|", color=GREY, markersize=12, zorder=1, label="one seed")
        if any(row["rival"] is not None for row in rows):
            axes.plot(
                np.array([row["rival"] for row in rows], float), places, "x", color=ORANGE, label=comparison["rival"]
            )
        axes.set_yticks(places, short([row["label"].removesuffix(", pretrained") for row in rows]))
        axes.set(xlabel=_SCORE[task], ylim=(len(rows) - 0.5, -0.5))
        if task == "zones":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x")
        figure.legend(loc="outside upper center", ncols=3)
        return chart_uri(figure)
