"""The page and the tables that `describe` gives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import SIMULATED_NOTE
from dpen_jax.core.name_lists import counted
from dpen_jax.reports.evaluation_charts import short
from dpen_jax.reports.evaluation_tables import PROTOCOLS
from dpen_jax.reports.page import percent, write_page
from dpen_jax.reports.plots import BLUE, RED, chart, chart_uri
from dpen_jax.reports.tables import Table

Statistics = Mapping[str, Any]

_COUNTS = {
    "subjects": "drivers",
    "sessions": "sessions",
    "clips": "clips",
    "frames": "frames",
    "with_glasses_point": "frames with a gaze point in the glasses' video",
    "with_point": "frames with a gaze point",
    "with_point_in_scene": "frames with a gaze point inside the scene",
    "duplicates": "duplicate rows, not counted above",
}
_CLASSES_IN_CHARTS = 30


def write_description_page(path: PathLike, statistics: Statistics, points: np.ndarray) -> None:
    scenes = statistics["scenes"]
    write_page(
        path,
        "description.html",
        title="What the table holds",
        subtitle=Path(statistics["table"]).name,
        simulated=statistics["simulated"],
        splits=PROTOCOLS.get(statistics["protocol"], "none"),
        counts=_counts_table(statistics["counts"]),
        gaze_map=_gaze_map(points) if len(points) else None,
        scenes=scenes and {"scope": _scope(scenes), "table": _classes_table(scenes), "chart": _classes_chart(scenes)},
    )


def print_description(statistics: Statistics) -> None:
    _counts_table(statistics["counts"]).print()
    if statistics["simulated"]:
        print(SIMULATED_NOTE)
    if scenes := statistics["scenes"]:
        print(_scope(scenes))
        _classes_table(scenes).print()


def _counts_table(counts: Statistics) -> Table:
    parts, total = counts.values(), counts["total"]
    rows = [[label, *(f"{part[key]:,}" for part in parts)] for key, label in _COUNTS.items() if total[key]]
    rows += [[f"frames of {zone}", *(f"{part['zones'].get(zone, 0):,}" for part in parts)] for zone in total["zones"]]
    return Table(["number of", *counts], rows)


def _scope(scenes: Statistics) -> str:
    unreadable = f"; {scenes['unreadable']:,} more could not be read" if scenes["unreadable"] else ""
    return (
        f"From {scenes['segmenter'] or 'the masks'}, on {scenes['frames']:,} of {counted(scenes['available'], 'frame')}"
        f" and {counted(scenes['points'], 'point')} of gaze{unreadable}."
    )


def _classes_table(scenes: Statistics) -> Table:
    rows = [[name, *(percent(share, 2) for share in shares.values())] for name, shares in scenes["classes"].items()]
    return Table(["class", "frames that hold it", "share of pixels", "share of gaze"], rows)


def _classes_chart(scenes: Statistics) -> str:
    names = list(scenes["classes"])[:_CLASSES_IN_CHARTS]
    frames, pixels, gaze = np.array([list(scenes["classes"][name].values()) for name in names], np.float64).T
    places = np.arange(len(names))
    with chart(10, 1.2 + 0.24 * len(names)) as figure:
        present, shares = figure.subplots(1, 2, sharey=True)
        present.barh(places, frames, color=BLUE)
        present.set_yticks(places, short(names))
        present.set(title="Frames that hold the class", xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))
        shares.barh(places - 0.2, pixels, 0.4, color=BLUE, label="pixels")
        shares.barh(places + 0.2, gaze, 0.4, color=RED, label="points of gaze")
        shares.set(title="Share of pixels and of gaze")
        shares.legend(loc="lower right")
        for axes in (present, shares):
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.grid(axis="x")
        return chart_uri(figure)


def _gaze_map(points: np.ndarray) -> str:
    with chart(6, 3.2) as figure:
        axes = figure.subplots()
        x, y = points.T
        *_, image = axes.hist2d(x, y, bins=(48, 27), range=((0, 1), (0, 1)), cmap="viridis", norm="log", cmin=1)
        axes.set(ylim=(1, 0), xlabel="share of the scene's width", ylabel="share of its height")
        figure.colorbar(image, label="frames", format="%g").minorticks_off()
        return chart_uri(figure)
