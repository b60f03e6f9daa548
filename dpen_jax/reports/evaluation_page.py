"""The page that `evaluate` writes."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dpen_jax.core.files import PathLike
from dpen_jax.reports import evaluation_charts as charts
from dpen_jax.reports import evaluation_tables as tables
from dpen_jax.reports.page import write_page
from dpen_jax.reports.plots import image_uri


@dataclasses.dataclass(frozen=True)
class Picture:
    image: np.ndarray
    caption: str


@dataclasses.dataclass(frozen=True)
class Examples:
    """What the page shows beyond the metrics."""

    galleries: Mapping[str, Sequence[Picture]]
    # Each session's calibration vectors, if the model has them.
    calibration: Mapping[str, np.ndarray]


def write_evaluation_page(path: PathLike, metrics: tables.Metrics, examples: Examples) -> None:
    task = metrics["task"]
    galleries = {
        title: [(image_uri(picture.image), picture.caption) for picture in pictures]
        for title, pictures in examples.galleries.items()
    }
    write_page(
        path,
        f"evaluation_{task}.html",
        title="Point of gaze: evaluation" if task == "gaze" else "Gaze zones: evaluation",
        subtitle=tables.scope(metrics),
        metrics=metrics,
        table_name=Path(metrics["table"]).name,
        caveats=tables.caveats(metrics),
        galleries=galleries,
        **_score_tables(metrics),
        **(_gaze_parts(metrics, examples) if task == "gaze" else _zone_parts(metrics)),
    )


def _score_tables(metrics: tables.Metrics) -> dict[str, Any]:
    if not metrics["count"]:
        return {}
    return {
        "methods": tables.figures_table(metrics["task"], "method", metrics["methods"]),
        "subjects": tables.figures_table(metrics["task"], "driver", metrics["by_subject"], intervals=False),
        "sessions": tables.figures_table(metrics["task"], "session", metrics["by_session"], intervals=False),
    }


def _gaze_parts(metrics: tables.Metrics, examples: Examples) -> dict[str, Any]:
    return {
        "curves": charts.error_curves(metrics),
        "calibration": examples.calibration and charts.calibration_vectors(examples.calibration),
    }


def _zone_parts(metrics: tables.Metrics) -> dict[str, Any]:
    parts: dict[str, Any] = {"histograms": None}
    if metrics["count"]:
        parts["zones"] = tables.zone_accuracy_table(metrics)
        parts["confusions"] = {
            name: charts.confusion(figures["confusion"], metrics["zones"])
            for name, figures in metrics["methods"].items()
            if name != "commonest zone"
        }
    if (analysis := metrics.get("configurations")) and analysis["groups"]:
        parts |= {"histograms": charts.zone_histograms(analysis), "entropies": tables.configurations_table(analysis)}
    return parts
