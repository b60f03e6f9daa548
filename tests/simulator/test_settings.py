import collections

import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.simulator.settings import choose_settings, plan_sessions


def test_the_dpog_preset_has_the_papers_shape():
    sessions = plan_sessions(choose_settings("dpog"))
    visits = collections.Counter(session.subject for session in sessions)
    assert collections.Counter(visits.values()) == {3: 1, 2: 6, 1: 4}
    assert sum(session.labels for session in sessions) == 143_675


@pytest.mark.parametrize(("drivers", "splits"), [(1, 1), (2, 2), (3, 3), (16, 3)])
def test_no_driver_is_in_two_splits(drivers, splits):
    pairs = {(s.subject, s.split) for s in plan_sessions(choose_settings(drivers=drivers, sessions=2 * drivers))}
    assert len(pairs) == drivers
    assert len({split for _, split in pairs}) == splits


def test_another_seed_gives_other_names():
    first, second = ({s.name for s in plan_sessions(choose_settings(seed=seed))} for seed in (1, 2))
    assert len(first) == choose_settings().sessions
    assert not first & second


def test_one_flag_carries_its_partners_along():
    assert choose_settings(drivers=40).sessions == 60
    assert choose_settings(sessions=3).drivers == 3
    assert choose_settings(raw=True).fps == 30
    assert choose_settings("dpog", duration_s=10).labels is None


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"fps": 0}, "--fps"),
        ({"fps": float("nan")}, "--fps"),
        ({"seed": -1}, "--seed"),
        ({"drivers": 0}, "--drivers"),
        ({"drivers": 5, "sessions": 4}, "--sessions"),
        ({"labels": 3}, "--labels"),
        ({"labels": 30, "duration_s": 9}, "--labels"),
        ({"raw": True, "duration_s": 2}, "--duration_s"),
        ({"preset": "huge"}, "huge"),
    ],
)
def test_bad_settings_name_their_flag(changes, named):
    with pytest.raises(UserError, match=named):
        choose_settings(**changes)
