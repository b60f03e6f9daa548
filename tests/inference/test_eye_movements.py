"""The estimator's filter for recordings, on looks made to order."""

import numpy as np
import pytest

from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.inference.cabin import zone_probabilities
from dpen_jax.inference.eye_movements import Look, filter_looks
from dpen_jax.inference.forward import Forward, Gaze

CLOCKS = {rate: np.arange(6 * rate) / rate for rate in (24, 30, 60)}
CLOCKS["uneven"] = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 170))
ROAD, MIRROR, LEFT = (0, 0, 0, 0, 1), (32, 10, 15, 4, 1), (-50, -8, -25, 0, 1)
STACK, DIALS = (25, -30, 10, -14, 0.8), (0, -18, 0, -8, 0.9)
HALF_SHUT, SHUT = (0, -22, 0, 0, 0.7), (0, -25, 0, 0, 0.1)

clocks = pytest.mark.parametrize("clock", CLOCKS)


def look(angles):
    gaze = Gaze(*angles)
    return Look(gaze, zone_probabilities(gaze, Forward(None, 0, 4, 0, True), False, False))


def visits(times_s, script):
    """`script` maps times to the gaze from then on. Returns each zone with the time at which it begins."""
    gazes = [script[max(start_s for start_s in script if start_s <= time_s)] for time_s in times_s]
    found = list(
        filter_looks((time_s, time_s, gaze and look(gaze)) for time_s, gaze in zip(times_s, gazes, strict=True))
    )
    assert [time_s for time_s, _ in found] == list(times_s)
    changes = [now for before, now in zip([(None, -1), *found], found, strict=False) if before[1] != now[1]]
    return [(None if zone is None else CABIN_ZONES[zone], time_s) for time_s, zone in changes]


def expect(**starts_s):
    return [(zone.rstrip("_"), pytest.approx(start_s, abs=0.06)) for zone, start_s in starts_s.items()]


@clocks
@pytest.mark.parametrize(("gaze", "zone"), [(LEFT, "left"), (DIALS, "speedometer"), (STACK, "center_stack")])
def test_a_300_ms_check_is_kept(clock, gaze, zone):
    assert visits(CLOCKS[clock], {0: ROAD, 2: gaze, 2.3: ROAD}) == expect(forward=0, **{zone: 2}, forward_=2.3)


@clocks
def test_a_doubtful_look_is_a_glance_by_itself_but_does_not_lengthen_another(clock):
    alone = visits(CLOCKS[clock], {0: ROAD, 1.55: MIRROR, 2: ROAD})
    assert alone == expect(forward=0, rearview=1.55, forward_=2)
    leading = visits(CLOCKS[clock], {0: ROAD, 1.55: MIRROR, 2: STACK, 5: ROAD})
    assert leading == expect(forward=0, center_stack=2, forward_=5)


@clocks
def test_a_drift_over_a_border_does_not_end_a_glance(clock):
    drift = {
        3 + step / 10: (0, pitch, 0, -8, 0.9) for step, pitch in enumerate([-15, -12, -9, -6, -6, -6, -9, -12, -15])
    }
    assert CABIN_ZONES[look(drift[3.4]).probabilities.argmax()] == "forward"
    assert visits(CLOCKS[clock], {0: ROAD, 2: DIALS, **drift, 5: ROAD}) == expect(forward=0, speedometer=2, forward_=5)


@clocks
def test_the_moving_lids_of_a_blink_are_no_look_down(clock):
    assert CABIN_ZONES[look(HALF_SHUT).probabilities.argmax()] == "speedometer"
    found = visits(CLOCKS[clock], {0: ROAD, 2: HALF_SHUT, 2.05: SHUT, 2.12: HALF_SHUT, 2.2: ROAD})
    assert [zone for zone, _ in found] == ["forward", "eyes_closed", "forward"]
    assert 2.05 <= found[1][1] < found[2][1] < 2.17


def test_frames_with_no_face_stay_unknown():
    found = visits(CLOCKS[30], {0: None, 0.5: ROAD, 2: None, 2.1: LEFT, 5.5: None})
    assert [zone for zone, _ in found] == [None, "forward", None, "left", None]


@pytest.mark.parametrize("times_s", [[None] * 4, [0, 0.5, 1, 1.5], [3, 2, 1, 0]])
def test_stills_and_sparse_frames_are_left_alone(times_s):
    frames = zip(range(4), times_s, map(look, [ROAD, HALF_SHUT, SHUT, MIRROR]), strict=True)
    zones = [CABIN_ZONES[zone] for _, zone in filter_looks(frames)]
    assert zones == ["forward", "speedometer", "eyes_closed", "rearview"]


def test_only_a_moment_is_held_back():
    frames = iter([(index, index / 30, look(ROAD)) for index in range(400)])
    next(filter_looks(frames))
    assert next(frames)[0] < 130
