"""Scores a model on a split of a frames table, beside its baselines."""

import collections
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, staged
from dpen_jax.core.frame_lookup import file_key
from dpen_jax.core.frames_table import SIMULATED_NOTE, FramesTable, read_frames_table
from dpen_jax.evaluation import configurations, gaze, results_folder, zones
from dpen_jax.evaluation.car_in_front import object_finder
from dpen_jax.evaluation.examples import gaze_examples, zone_examples
from dpen_jax.evaluation.other_methods import read_other_methods
from dpen_jax.evaluation.predictions_file import write_predictions
from dpen_jax.evaluation.results_folder import METRICS, PREDICTIONS, REPORT, relative_to
from dpen_jax.evaluation.scored import Outcome, Scored, Scores
from dpen_jax.evaluation.selection import Selection, select_rows, whole_sessions
from dpen_jax.inference.table import predict_table
from dpen_jax.models.bundle import Bundle
from dpen_jax.reports.evaluation_page import write_evaluation_page

_FILES = (METRICS, PREDICTIONS, REPORT)
_NOTHING_SCORED: dict[str, Any] = {"count": 0, "macro_accuracy": None, "micro_accuracy": None, "methods": {}}


def evaluate(
    model: PathLike,
    table: PathLike,
    split: str,
    out: PathLike,
    *,
    overwrite: bool = False,
    allow_trained_sessions: bool = False,
    compare: Mapping[str, PathLike] | None = None,
    compare_maps: Mapping[str, PathLike] | None = None,
    boxes: PathLike | None = None,
    detector: str | None = None,
    field_of_view_deg: float | None = None,
    group_by: Sequence[str] = (),
) -> dict[str, Any]:
    """Writes metrics.json, predictions.csv and report.html into `out`, and returns the metrics.

    `model` is a run folder or a bundle, and `split` is train, validation, test or all. `compare` and `compare_maps`
    name other methods' files. `boxes`, `detector` and `field_of_view_deg` replace the model's config. `group_by`
    names columns for a zone histogram of each combination of their values.
    """
    out, compare, compare_maps = Path(out), compare or {}, compare_maps or {}
    frames, bundle = read_frames_table(table), Bundle.load(model)
    _check_request(frames, bundle.task, bool(boxes or detector), field_of_view_deg, group_by)
    selection = select_rows(frames, bundle, split, allow_trained_sessions)
    identity = {
        "model": relative_to(out, bundle.path or model),
        "table": file_key(table),
        "split": selection.split,
    }
    inputs = [table, boxes, *compare.values(), *compare_maps.values()]
    results_folder.check_folder(out, _FILES, identity, inputs, overwrite)
    others = read_other_methods(compare, compare_maps, frames, selection.rows, bundle.task)
    if bundle.task == "gaze":
        find_objects = object_finder(selection.rows, boxes, detector, bundle.config.evaluation)
        outcomes = _predict(frames, selection, bundle)
        scored = _scored(frames, outcomes)
        field_of_view_deg = field_of_view_deg or bundle.config.evaluation.field_of_view_deg
        scores = gaze.score_gaze(scored, bundle.baselines, others, find_objects, field_of_view_deg)
        examples = gaze_examples(scored, scores.columns["error_px"])
    else:
        cells = configurations.read_configurations(frames, group_by)
        _check_zone_labels(frames, selection, bundle, needed=not cells)
        outcomes = _predict(frames, selection, bundle)
        scored = _scored(frames, outcomes, may_be_empty=bool(cells))
        scores = zones.score_zones(scored, bundle, others) if scored else Scores(dict(_NOTHING_SCORED), {}, [])
        if cells:
            scores.metrics["configurations"] = configurations.analyse_configurations(cells, outcomes, bundle.zones)
        examples = zone_examples(outcomes, bundle)
    if frames.is_simulated:
        scores.notes.insert(0, SIMULATED_NOTE)
    metrics = results_folder.plain(identity | _context(selection, outcomes, bundle, scores) | scores.metrics)
    with contextlib.ExitStack() as drafts:
        # The files appear together, and metrics.json last.
        draft = {name: drafts.enter_context(staged(out / name)) for name in _FILES}
        results_folder.write_json(draft[METRICS], metrics)
        write_predictions(draft[PREDICTIONS], out, bundle.task, outcomes, scores.columns)
        write_evaluation_page(draft[REPORT], metrics, examples)
    return metrics


def _check_request(
    table: FramesTable, task: str, finds_cars: bool, field_of_view_deg: float | None, group_by: Sequence[str]
) -> None:
    if field_of_view_deg is not None and not 0 < field_of_view_deg <= 360:
        raise UserError(f"--field_of_view_deg is {field_of_view_deg:g}. Give the scene's width in degrees, up to 360.")
    if task == "zones" and finds_cars:
        raise UserError("--boxes and --detector are for point-of-gaze models, and this one gives zones.")
    if task == "gaze" and group_by:
        raise UserError("--group_by is for zone models, and this one gives points of gaze.")
    if task == "gaze" and not any(row.point_px for row in table.rows):
        raise UserError(
            f"{table.path} has no x_px and y_px to score a point-of-gaze model on. For a track, use predict."
        )


def _check_zone_labels(table: FramesTable, selection: Selection, bundle: Bundle, needed: bool) -> None:
    labels = {row.zone for row in selection.rows if row.zone}
    if not labels and needed:
        raise UserError(f"{table.path} has no zone in the rows to be scored. For a track, use predict.")
    if labels and labels.isdisjoint(bundle.zones):
        raise UserError(
            f"{table.path} has the zones {', '.join(sorted(labels)[:12])}, and the model knows none of them.\n"
            f"Rename them to the model's: {', '.join(bundle.zones)}."
        )


def _predict(table: FramesTable, selection: Selection, bundle: Bundle) -> list[Outcome]:
    # Tracking, filtering and calibration draw on the whole session, exactly as in `predict --table`.
    rows = whole_sessions(table, selection.rows)
    predictions = dict(zip((row.index for row in rows), predict_table(rows, [bundle]), strict=True))
    outcomes = []
    for row in selection.rows:
        prediction = predictions[row.index]
        if row.duplicate:
            skipped: str | None = "duplicate"
        elif bundle.task == "gaze":
            skipped = gaze.skip_reason(row, prediction)
        else:
            skipped = zones.skip_reason(row, prediction, bundle.config.data.zones)
        outcomes.append(Outcome(row, prediction, skipped))
    return outcomes


def _scored(table: FramesTable, outcomes: Sequence[Outcome], may_be_empty: bool = False) -> Scored:
    kept = [outcome for outcome in outcomes if not outcome.skipped]
    if not kept and not may_be_empty:
        reasons = ", ".join(f"{count} {reason}" for reason, count in _skipped(outcomes).items())
        raise UserError(f"no row of {table.path} can be scored ({reasons}). See line {outcomes[0].row.line}.")
    return Scored([outcome.row for outcome in kept], [outcome.prediction for outcome in kept])


def _skipped(outcomes: Sequence[Outcome]) -> dict[str, int]:
    return dict(collections.Counter(outcome.skipped for outcome in outcomes if outcome.skipped).most_common())


def _context(selection: Selection, outcomes: Sequence[Outcome], bundle: Bundle, scores: Scores) -> dict[str, Any]:
    """What must be said beside the figures."""
    skipped = _skipped(outcomes)
    return {
        "task": bundle.task,
        "network": bundle.config.model.network,
        "protocol": selection.protocol,
        "count": len(outcomes) - sum(skipped.values()),
        "skipped": sum(skipped.values()),
        "skipped_by_reason": skipped,
        "subjects": sorted({row.subject for row in selection.rows}),
        "sessions": sorted({row.session for row in selection.rows}),
        "shared_subjects": selection.shared_subjects,
        "trained_sessions": selection.trained_sessions,
        "notes": scores.notes,
    }
