"""Pools the evaluations of several runs into the rows of one table."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dpen_jax.evaluation.intervals import middle_95, times_drawn
from dpen_jax.sweeps.plans import BY_SESSION, LEAVE_ONE_OUT, Run

Figures = Mapping[str, Any]

SCORE = {"gaze": "mean_error_px", "zones": "macro_accuracy"}
_AVERAGED = {"gaze": ("mean_error_deg", "auc"), "zones": ("micro_accuracy",)}
RIVAL = {"gaze": "linear regression", "zones": "random forest"}


@dataclasses.dataclass(frozen=True)
class Result:
    run: Run
    metrics: Figures
    ms_per_frame: float | None = None


def compare(results: Sequence[Result]) -> list[dict[str, Any]]:
    """A row for each label. Folds and seeds are pooled frame by frame, and differences are from the first row."""
    labels = collections.defaultdict(list)
    for result in results:
        labels[result.run.label].append(result)
    first = next(iter(labels.values()))
    return [_row(label, own) | _difference(own, first) for label, own in labels.items()]


def left_out_drivers(results: Sequence[Result]) -> list[dict[str, Any]]:
    """The DPEN paper's Figure 8: each test session, with its driver's other sessions in training and without."""
    seen = _by_session(result for result in results if result.run.label == BY_SESSION)
    unseen = _by_session(result for result in results if result.run.label == LEAVE_ONE_OUT)
    return [
        {"session": session, "driver_seen": _pooled(seen[session]), "driver_left_out": _pooled(unseen[session])}
        for session in sorted(seen.keys() & unseen.keys())
    ]


def _row(label: str, results: Sequence[Result]) -> dict[str, Any]:
    runs = [result.metrics for result in results]
    task, seeds = runs[0]["task"], sorted({result.run.config.seed for result in results})
    by_seed = {seed: [result.metrics for result in results if result.run.config.seed == seed] for seed in seeds}
    scores = {seed: _pooled(own) for seed, own in by_seed.items()}
    counts = [metrics["count"] for metrics in runs]
    rivals = [metrics["methods"].get(RIVAL[task]) for metrics in runs]
    times_ms = [result.ms_per_frame for result in results if result.ms_per_frame]
    return {
        "label": label,
        "protocol": runs[0]["protocol"],
        "runs": [result.run.folder for result in results],
        "count": sum(metrics["count"] for metrics in by_seed[seeds[0]]),
        "skipped": sum(metrics["skipped"] for metrics in by_seed[seeds[0]]),
        "subjects": sorted({name for metrics in runs for name in metrics["subjects"]}),
        "shared_subjects": sorted({name for metrics in runs for name in metrics["shared_subjects"]}),
        "trained_sessions": sorted({name for metrics in runs for name in metrics["trained_sessions"]}),
        "score": _pooled(runs),
        "interval": middle_95(_resampled(results, 1)) if len(_by_session(results)) > 1 else None,
        "score_by_seed": scores,
        "seed_deviation": np.std(list(scores.values()), ddof=1) if len(seeds) > 1 else None,
        **{key: np.average([metrics[key] for metrics in runs], weights=counts) for key in _AVERAGED[task]},
        "rival": _pooled(rivals) if all(rivals) else None,
        "ms_per_frame": np.median(times_ms) if times_ms else None,
    }


def _difference(own: Sequence[Result], first: Sequence[Result]) -> dict[str, Any]:
    if own is first:
        return {"difference": None, "difference_interval": None}
    sessions, interval = _by_session(own).keys(), None
    same_frames = sessions == _by_session(first).keys() and own[0].metrics["protocol"] == first[0].metrics["protocol"]
    # Both rows draw the same sessions, which cancels what makes one easy or hard, but each draws its own seeds.
    if same_frames and len(sessions) > 1:
        interval = middle_95(_resampled(own, 1) - _resampled(first, 2))
    difference = _pooled([result.metrics for result in own]) - _pooled([result.metrics for result in first])
    return {"difference": difference, "difference_interval": interval}


def _resampled(results: Sequence[Result], seed_stream: int) -> np.ndarray:
    """The pooled score, with both the sessions and the seeds drawn again."""
    sessions, seeds = _by_session(results), sorted({result.run.config.seed for result in results})
    by_seed = [_by_session(result for result in results if result.run.config.seed == seed) for seed in seeds]
    totals = _totals(own.get(session, []) for session in sessions for own in by_seed)
    totals = totals.reshape(len(sessions), len(seeds), -1, 2)
    draws = times_drawn(len(sessions)), times_drawn(len(seeds), seed_stream)
    return _score(np.einsum("rs,rk,skzt->rzt", *draws, totals, optimize=True))


def _by_session(results: Iterable[Result]) -> dict[str, list[Figures]]:
    sessions = collections.defaultdict(list)
    for result in results:
        for session, figures in result.metrics["by_session"].items():
            sessions[session].append(figures)
    return dict(sorted(sessions.items()))


def _pooled(parts: Sequence[Figures]) -> float:
    return float(_score(_totals([parts]))[0])


def _totals(groups: Iterable[Sequence[Figures]]) -> np.ndarray:
    """[groups, strata, 2]: each stratum's sum and frames."""
    strata = [[stratum for figures in group for stratum in _strata(figures)] for group in groups]
    names = sorted({name for own in strata for name, _, _ in own})
    totals = np.zeros((len(strata), len(names), 2))
    for group, own in enumerate(strata):
        for name, mean, frames in own:
            totals[group, names.index(name)] += mean * frames, frames
    return totals


def _strata(figures: Figures) -> list[tuple[str, float, int]]:
    """Both tasks' scores are a mean of strata's means: macro accuracy has one for each zone, the error only one."""
    if "accuracy_by_zone" in figures:
        return [(zone, mean, figures["frames_by_zone"][zone]) for zone, mean in figures["accuracy_by_zone"].items()]
    return [("", figures["mean_error_px"], figures["count"])]


def _score(totals: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nanmean(totals[..., 0] / totals[..., 1], axis=-1)
