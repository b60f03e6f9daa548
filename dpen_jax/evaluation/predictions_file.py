"""predictions.csv: what the model said of each row of a split, and how it scored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dpen_jax.core.sheets import sheet_writer
from dpen_jax.evaluation.results_folder import relative_to
from dpen_jax.evaluation.scored import Outcome, scored_point_px


def write_predictions(
    path: Path, out: Path, task: str, outcomes: Sequence[Outcome], scores: Mapping[str, Sequence[Any]]
) -> None:
    """A line for each row of the split. `scores` has a value for each row that was not skipped."""
    media = {source.path for outcome in outcomes for source in (outcome.row.face, outcome.row.scene) if source}
    names = {file: relative_to(out, file) for file in media}
    scored = zip(*scores.values(), strict=True)
    with sheet_writer(path, [*_cells(outcomes[0], task, names), *scores]) as write_row:
        for outcome in outcomes:
            own_scores = [None] * len(scores) if outcome.skipped else next(scored)
            write_row([*_cells(outcome, task, names).values(), *own_scores])


def _cells(outcome: Outcome, task: str, names: Mapping[str, str]) -> dict[str, Any]:
    row, prediction, track = outcome.row, outcome.prediction, outcome.prediction.track
    cells = {"line": row.line, "subject": row.subject, "session": row.session}
    cells |= {"face": names[row.face.path], "face_time_s": row.face.time_s}
    if task == "gaze":
        cells |= {"scene": row.scene and names[row.scene.path], "scene_time_s": row.scene and row.scene.time_s}
    cells |= {"status": track.status, "skipped": outcome.skipped}
    if task == "zones":
        return cells | {"zone": track.zone, "zone_confidence": track.zone_confidence, "true_zone": row.zone}
    x_px, y_px = scored_point_px(prediction) or (None, None)
    true_x_px, true_y_px = row.point_px or (None, None)
    return cells | {
        "x_px": x_px,
        "y_px": y_px,
        "radius_px": track.radius_px,
        "true_x_px": true_x_px,
        "true_y_px": true_y_px,
    }
