import pytest

from dpen_jax.core.config import Config
from dpen_jax.sweeps.comparison import Result, compare, left_out_drivers
from dpen_jax.sweeps.plans import BY_SESSION, LEAVE_ONE_OUT, Run


def result(label, figures, by_session, seed=0):
    common = {"protocol": "subject", "skipped": 0, "subjects": [], "shared_subjects": [], "trained_sessions": []}
    return Result(Run(label, label, Config(seed=seed)), common | figures | {"by_session": by_session, "methods": {}})


def gaze(label, seed=0, **sessions):
    """Each session is (frames, mean error)."""
    count = sum(frames for frames, _ in sessions.values())
    mean = sum(frames * error for frames, error in sessions.values()) / count
    figures = {"task": "gaze", "count": count, "mean_error_px": mean, "mean_error_deg": mean / 10, "auc": 0.9}
    return result(label, figures, {name: {"count": n, "mean_error_px": e} for name, (n, e) in sessions.items()}, seed)


def zones(session, frames, accuracies):
    figures = {"task": "zones", "count": sum(frames.values()), "micro_accuracy": 0}
    figures |= {"frames_by_zone": frames, "accuracy_by_zone": accuracies}
    return result(LEAVE_ONE_OUT, figures, {session: figures})


def test_folds_are_pooled_frame_by_frame():
    results = [
        gaze(BY_SESSION, a2=(10, 15)),
        gaze(LEAVE_ONE_OUT, a1=(10, 10), a2=(10, 30)),
        gaze(LEAVE_ONE_OUT, b=(60, 60)),
    ]
    _, pooled = compare(results)
    assert (pooled["count"], pooled["score"], pooled["mean_error_deg"]) == (80, 50, 5)
    assert (pooled["difference"], pooled["difference_interval"]) == (35, None)
    assert left_out_drivers(results) == [{"session": "a2", "driver_seen": 15, "driver_left_out": 30}]


def test_macro_accuracy_is_pooled_zone_by_zone():
    (row,) = compare([zones("a", {"left": 10}, {"left": 1}), zones("b", {"left": 30, "up": 2}, {"left": 0.5, "up": 0})])
    assert row["score"] == (25 / 40 + 0) / 2


def test_a_difference_on_the_same_sessions_is_paired():
    full, ablated = compare([gaze("full", a=(5, 11), b=(5, 201)), gaze("ablated", a=(5, 14), b=(5, 206))])
    assert full["interval"] == [11, 201]
    assert (ablated["difference"], ablated["difference_interval"]) == (4, [3, 5])


def test_a_difference_smaller_than_the_spread_between_seeds_is_not_shown_as_sure():
    scores = {("full", 0): 60, ("full", 1): 40, ("ablated", 0): 25, ("ablated", 1): 55}
    full, ablated = compare([gaze(*run, a=(5, score), b=(5, score)) for run, score in scores.items()])
    assert (full["count"], full["score"], full["seed_deviation"]) == (10, 50, pytest.approx(200**0.5))
    assert (ablated["difference"], ablated["difference_interval"]) == (-10, [-35, 15])
