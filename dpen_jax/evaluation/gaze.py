"""Scores points of gaze: the DPEN paper's Table 2 and Figure 6."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial import distance

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameRow
from dpen_jax.core.name_lists import counted
from dpen_jax.core.parallel import map_ahead
from dpen_jax.core.progress import progress_bar
from dpen_jax.core.track import Status
from dpen_jax.evaluation import baselines, heat_maps, metrics
from dpen_jax.evaluation.car_in_front import FindObjects, car_in_front
from dpen_jax.evaluation.intervals import groups, interval_of_mean, interval_of_median
from dpen_jax.evaluation.other_methods import OtherMethods
from dpen_jax.evaluation.scored import MODEL, SINGLE_FRAME, Scored, Scores, scored_point_px
from dpen_jax.inference.table import Prediction

_CURVE_BINS = 40
# The curves end where the model has this share of its frames, so that a few wild errors do not flatten them.
_CURVE_SHARE = 0.99


@dataclasses.dataclass(frozen=True)
class _Answers:
    # NaN where the method has no answer.
    points_px: np.ndarray
    # Given by methods that have a map of their own.
    auc: np.ndarray | None = None


def skip_reason(row: FrameRow, prediction: Prediction) -> str | None:
    if row.point_px is None:
        return "unlabelled"
    if prediction.track.status != Status.OK or prediction.point_px is None or prediction.scene_size_px is None:
        return str(prediction.track.status)
    if not np.isfinite(prediction.point_px).all():
        raise UserError(
            f"the model gives no number for line {row.line}: its training diverged. Lower the learning rate."
        )
    (x_px, y_px), (width_px, height_px) = row.point_px, prediction.scene_size_px
    return None if 0 <= x_px <= width_px and 0 <= y_px <= height_px else "label_outside_scene"


def score_gaze(
    scored: Scored,
    fitted: baselines.Arrays,
    others: OtherMethods,
    find_objects: FindObjects | None,
    field_of_view_deg: float,
) -> Scores:
    """The model, its baselines and the other methods, all on the same rows."""
    truth = _Truth(
        np.array([row.point_px for row in scored.rows], np.float64),
        np.array([prediction.scene_size_px for prediction in scored.predictions], np.float64),
        scored.sessions,
        field_of_view_deg,
    )
    methods, notes = _own_methods(scored, truth, fitted), []
    if withheld := sum(prediction.track.x_px is None for prediction in scored.predictions):
        notes.append(
            f"In {counted(withheld, 'frame')} a track would hold no point, as the gaze seems to leave the scene. "
            "The model's own point is scored there."
        )
    if find_objects:
        methods["car in front"], note = _cars(scored, truth, find_objects)
        notes += note
    for name, points_px in others.points_px.items():
        methods[name] = _Answers(np.array([points_px.get(row.index, (np.nan, np.nan)) for row in scored.rows]))
    for name, paths in others.heat_maps.items():
        methods |= _reduce_heat_maps(name, [paths.get(row.index) for row in scored.rows], truth)
    for name in [name for name, answers in methods.items() if np.isnan(answers.points_px).all()]:
        notes.append(f"{name} answers none of the scored frames, and is left out.")
        del methods[name]
    table = {name: truth.summarise(answers) for name, answers in methods.items()}
    notes += [
        f"{name} answers only {figures['count']:,} of the {len(scored):,} frames, and is scored on those."
        for name, figures in table.items()
        if figures["count"] < len(scored)
    ]
    errors_px = {name: metrics.error_px(answers.points_px, truth.points_px) for name, answers in methods.items()}
    errors_deg = metrics.pixels_to_degrees(errors_px[MODEL], truth.sizes_px[:, 0], field_of_view_deg)
    figures = {
        **table[MODEL],
        "field_of_view_deg": field_of_view_deg,
        **_radius_figures(scored, errors_px[MODEL]),
        "methods": table,
        **scored.breakdowns(lambda positions: truth.summarise(methods[MODEL], positions)),
        "error_curves": _error_curves(errors_px),
        "calibration": _calibration_figures(scored),
    }
    return Scores(figures, {"error_px": errors_px[MODEL].tolist(), "error_deg": errors_deg.tolist()}, notes)


@dataclasses.dataclass(frozen=True)
class _Truth:
    points_px: np.ndarray
    sizes_px: np.ndarray
    sessions: np.ndarray
    field_of_view_deg: float

    def summarise(self, answers: _Answers, positions: np.ndarray | None = None) -> dict[str, Any]:
        at = np.flatnonzero(~np.isnan(answers.points_px[:, 0])) if positions is None else positions
        points_px, truths_px, sizes_px = answers.points_px[at], self.points_px[at], self.sizes_px[at]
        errors_px = metrics.error_px(points_px, truths_px)
        errors_deg = metrics.pixels_to_degrees(errors_px, sizes_px[:, 0], self.field_of_view_deg)
        auc = metrics.point_auc(points_px, truths_px, sizes_px) if answers.auc is None else answers.auc[at]
        return {
            "count": len(at),
            "mean_error_px": errors_px.mean(),
            "mean_error_px_interval": interval_of_mean(errors_px, self.sessions[at]),
            "median_error_px": np.median(errors_px),
            "median_error_px_interval": interval_of_median(errors_px, self.sessions[at]),
            "mean_error_deg": errors_deg.mean(),
            "mean_error_deg_interval": interval_of_mean(errors_deg, self.sessions[at]),
            "median_error_deg": np.median(errors_deg),
            "auc": auc.mean(),
            "auc_interval": interval_of_mean(auc, self.sessions[at]),
        }


def _own_methods(scored: Scored, truth: _Truth, fitted: baselines.Arrays) -> dict[str, _Answers]:
    points_px = {MODEL: np.array(list(map(scored_point_px, scored.predictions)), np.float64)}
    refined_px = np.array([prediction.point_px for prediction in scored.predictions], np.float64)
    alone = scored.output("point")
    if alone is not None and not np.allclose(alone * truth.sizes_px, refined_px, atol=0.01):
        points_px[SINGLE_FRAME] = alone.clip(0, 1) * truth.sizes_px
    faces = [prediction.face for prediction in scored.predictions]
    frame_sizes_px = baselines.frame_sizes_px([row.face for row in scored.rows])
    for name, points in baselines.gaze_baselines(fitted, faces, frame_sizes_px).items():
        points_px[name] = points * truth.sizes_px
    return {name: _Answers(points) for name, points in points_px.items()}


def _cars(scored: Scored, truth: _Truth, find_objects: FindObjects) -> tuple[_Answers, list[str]]:
    in_scenes = iter(find_objects([row.scene for row in scored.rows if row.scene]))
    objects = [next(in_scenes) if row.scene else [] for row in scored.rows]
    cars_px = [car_in_front(found, size_px) for found, size_px in zip(objects, truth.sizes_px, strict=True)]
    points_px = [size_px / 2 if car is None else car for car, size_px in zip(cars_px, truth.sizes_px, strict=True)]
    carless = sum(car is None for car in cars_px)
    note = f"Car in front found no car in {carless:,} of {counted(len(scored), 'frame')}, and answers the centre there."
    return _Answers(np.array(points_px)), [note] if carless else []


def _reduce_heat_maps(name: str, paths: Sequence[str | None], truth: _Truth) -> dict[str, _Answers]:
    def reduce(position: int) -> list[float]:
        if not (path := paths[position]):
            return [np.nan] * 5
        heat, label = heat_maps.read_heat_map(path), truth.points_px[position] / truth.sizes_px[position]
        return [*heat_maps.mean_point(heat), *heat_maps.mode_point(heat), heat_maps.map_auc(heat, label)]

    reduced = np.array(list(progress_bar("heat maps", map_ahead(reduce, range(len(paths))), total=len(paths))))
    means, modes, auc = reduced[:, 0:2], reduced[:, 2:4], reduced[:, 4]
    return {
        f"{name}, mean": _Answers(means * truth.sizes_px, auc),
        f"{name}, mode": _Answers(modes * truth.sizes_px, auc),
    }


def _radius_figures(scored: Scored, errors_px: np.ndarray) -> dict[str, Any]:
    radii_px = np.array([prediction.track.radius_px for prediction in scored.predictions], np.float64)
    known = ~np.isnan(radii_px)
    if not known.any():
        return {"mean_radius_px": None, "within_radius": None, "within_radius_interval": None}
    inside = errors_px[known] <= radii_px[known]
    return {
        "mean_radius_px": radii_px[known].mean(),
        "within_radius": inside.mean(),
        "within_radius_interval": interval_of_mean(inside, scored.sessions[known]),
    }


def _error_curves(errors_px: Mapping[str, np.ndarray]) -> dict[str, Any]:
    edges_px = np.linspace(0, max(np.quantile(errors_px[MODEL], _CURVE_SHARE), 1), _CURVE_BINS + 1)
    answered = {name: errors[~np.isnan(errors)] for name, errors in errors_px.items()}
    shares = {name: np.histogram(errors, edges_px)[0] / len(errors) for name, errors in answered.items()}
    return {
        "edges_px": edges_px,
        "density": shares[MODEL] / np.diff(edges_px),
        "cumulative": {name: np.r_[0, np.cumsum(share)] for name, share in shares.items()},
    }


def _calibration_figures(scored: Scored) -> dict[str, Any] | None:
    """Whether the calibration vectors gather by session, as the triplet loss asks."""
    if (vectors := scored.output("calibration")) is None:
        return None
    members = groups(scored.sessions)
    means = np.array([vectors[positions].mean(axis=0) for positions in members.values()])
    spreads = [np.linalg.norm(vectors[at] - mean, axis=1) for at, mean in zip(members.values(), means, strict=True)]
    return {
        "mean_by_session": dict(zip(members, means, strict=True)),
        "distance_within_sessions": np.concatenate(spreads).mean(),
        "distance_between_sessions": distance.pdist(means).mean() if len(means) > 1 else None,
    }
