import collections
import itertools

import numpy as np
import pytest

from dpen_jax.core.zones import CABIN_ZONES
from tests.attention.timelines import RATES, ROAD, SETTINGS, analyse, frames, measure, near

every_rate = pytest.mark.parametrize("rate", RATES)
every_side = pytest.mark.parametrize("side", [-1, 0, 1])
seeds = pytest.mark.parametrize("seed", range(8))


def random_script(seed):
    """Glances long enough to be neither noise, blinks nor dropouts."""
    random = np.random.default_rng(seed)
    zones = [zone for zone, _ in itertools.groupby(random.choice(np.array([*CABIN_ZONES, None]), 50))]
    return [(zone, int(random.integers(4, 24)) / 6) for zone in zones] + [(None, 1)]


@seeds
@every_rate
def test_measures_equal_those_of_the_script(tmp_path, seed, rate):
    script = random_script(seed)
    # Clocks that count from 1970 leave few digits for fractions of a second.
    overall = measure(tmp_path, frames(script, rate, start_s=1.8e9 * (seed % 2)))["overall"]
    known_s = sum(length_s for zone, length_s in script if zone)
    assert set(overall["zones"]) == {zone for zone, _ in script if zone}
    for zone, found in overall["zones"].items():
        lengths_s = np.array([length_s for other, length_s in script if other == zone])
        expected = {
            "role": SETTINGS.zones[zone],
            "count": len(lengths_s),
            "total_s": lengths_s.sum(),
            "mean_s": lengths_s.mean(),
            "longest_s": lengths_s.max(),
            "over_2_s": (lengths_s > 2).sum(),
            "per_minute": 60 * len(lengths_s) / known_s,
            "share": lengths_s.sum() / known_s,
        }
        assert found == pytest.approx(expected, abs=2e-4)
    runs = itertools.groupby(script, lambda step: step[0] not in ("forward", None))
    off_road_s = [sum(length_s for _, length_s in steps) for is_off, steps in runs if is_off]
    found = [overall["eyes_off_road"][name] for name in ("count", "total_s", "longest_s")]
    assert found == pytest.approx([len(off_road_s), sum(off_road_s), max(off_road_s)], abs=2e-4)
    moves = collections.Counter((a, b) for (a, _), (b, _) in itertools.pairwise(script) if a and b)
    assert {(move["from"], move["to"]): move["count"] for move in overall["transitions"]} == moves


@seeds
def test_any_noise_conserves_time_and_leaves_unknown_time_unknown(tmp_path, seed):
    random, rows = np.random.default_rng(seed), frames(random_script(seed))
    for index in random.choice(len(rows), len(rows) * seed // 8):
        rows[index]["zone"] = random.choice(np.array([*CABIN_ZONES, None]))
    (analysis,) = analyse(tmp_path, rows)
    assert all(a.start_s < a.end_s == b.start_s for a, b in itertools.pairwise(analysis.spans))
    overall = measure(tmp_path, rows)["overall"]
    assert overall["unknown_s"] == pytest.approx(sum(row["zone"] is None for row in rows) / 30, abs=1e-3)
    parts_s = sum(overall[f"{part}_s"] for part in ("road", "mirror", "away", "unknown"))
    assert parts_s == pytest.approx(len(rows) / 30, abs=1e-3)
    assert overall["eyes_off_road"]["total_s"] == pytest.approx(overall["mirror_s"] + overall["away_s"], abs=1e-3)


@seeds
def test_sessions_add_up_even_when_their_rows_are_interleaved(tmp_path, seed):
    parts = [[row | {"session": name} for row in frames(random_script(seed + len(name))[:-1])] for name in ("a", "007")]
    together = measure(tmp_path, sorted(parts[0] + parts[1], key=lambda row: row["time_s"]))
    apart = [measure(tmp_path, rows) for rows in parts]
    assert together["sessions"] == apart[0]["sessions"] | apart[1]["sessions"]
    assert together["events"] == apart[0]["events"] + apart[1]["events"]
    assert together["overall"]["eyes_off_road"]["count"] == sum(
        each["overall"]["eyes_off_road"]["count"] for each in apart
    )


def test_glances_never_join_across_sessions(tmp_path):
    summary = measure(tmp_path, frames([ROAD, ("lap", 1.5, {"session": "a"}), ("lap", 1.5, {"session": "b"})]))
    assert summary["overall"]["zones"]["lap"]["count"] == 2
    assert not summary["events"] and not summary["overall"]["transitions"]


@every_side
@pytest.mark.parametrize("rate", [30, "uneven"])
@pytest.mark.parametrize(
    ("zone", "limit_s", "inclusive"), [("lap", 0.1, True), ("eyes_closed", 0.5, False), (None, 0.3, False)]
)
def test_what_ends_a_glance(tmp_path, zone, limit_s, inclusive, side, rate):
    zones = measure(tmp_path, frames([ROAD, (zone, near(limit_s, side, rate)), ROAD], rate))["overall"]["zones"]
    assert zones["forward"]["count"] == 1 + (side >= 0 if inclusive else side > 0)


@pytest.mark.parametrize(("zone", "most_frames"), [("lap", 2), ("eyes_closed", 12), (None, 7)])
def test_what_ends_a_glance_at_24_frames_a_second(tmp_path, zone, most_frames):
    for extra in (0, 1):
        rows = frames([ROAD, (zone, (most_frames + extra) / 24), ROAD], 24)
        assert measure(tmp_path, rows)["overall"]["zones"]["forward"]["count"] == 1 + extra


def test_flicker_between_two_zones_away_is_still_time_away(tmp_path):
    rows = frames([ROAD, *[("lap", 1 / 30), ("center_stack", 1 / 30)] * 60, ROAD])
    assert measure(tmp_path, rows)["overall"]["eyes_off_road"]["longest_s"] == pytest.approx(4, abs=0.04)


@every_rate
@pytest.mark.parametrize(("offset_deg", "share"), [(7.9, 0.8), (8, 0.8), (8.1, 0.6)])
def test_road_center_is_round_the_mode_not_the_mean(tmp_path, offset_deg, share, rate):
    looks = [
        ("forward", 6, 11, -3),
        ("forward", 2, 11, -3 + offset_deg),
        ("left", 2, -60, 0),
        ("eyes_closed", 1, 11, -3),
    ]
    script = [(zone, length_s, {"yaw_deg": yaw, "pitch_deg": pitch}) for zone, length_s, yaw, pitch in looks]
    found = measure(tmp_path, frames(script, rate))["overall"]["road_center"]
    assert (found["share"], found["yaw_deg"], found["pitch_deg"]) == pytest.approx((share, 11, -3))


@every_rate
@pytest.mark.parametrize(
    ("wide_open", "openness", "closed"), [(1, 0.19, True), (1, 0.2, True), (1, 0.21, False), (90, 18, True)]
)
def test_perclos_is_relative_to_the_open_eye_and_leaves_out_unknown_time(tmp_path, wide_open, openness, closed, rate):
    awake, drowsy = {"eye_openness": wide_open}, {"eye_openness": openness}
    script = [("forward", 50, awake), ("forward", 6, drowsy), (None, 10), ("forward", 44, awake), (None, 1)]
    found = measure(tmp_path, frames(script, rate))["overall"]["perclos"]
    assert (found["share"], found["worst_window"]) == pytest.approx((0.06 * closed, 0.12 * closed), abs=1e-3)


def test_a_stare_at_the_dials_or_at_one_sign_is_not_the_road_center(tmp_path):
    random = np.random.default_rng(0)
    stares = [("speedometer", 20, {"yaw_deg": 0, "pitch_deg": -20}), ("forward", 4, {"yaw_deg": 25, "pitch_deg": 5})]
    rows = frames([("forward", 30), *stares])
    for row in rows[:900]:
        row["yaw_deg"], row["pitch_deg"] = random.normal(0, [6, 3])
    found = measure(tmp_path, rows)["overall"]["road_center"]
    assert (found["yaw_deg"], found["pitch_deg"]) == pytest.approx((0, 0), abs=2)


def test_low_lids_in_a_look_down_are_not_closure(tmp_path):
    steps = [("forward", 7, 1), ("lap", 2, 0.1), ("eyes_closed", 1, 0.25)]
    rows = frames([(zone, length_s, {"eye_openness": openness}) for zone, length_s, openness in steps])
    assert measure(tmp_path, rows)["overall"]["perclos"]["share"] == 0.1


def test_perclos_from_zones_counts_blinks(tmp_path):
    found = measure(tmp_path, frames([("forward", 1.8), ("eyes_closed", 0.2)] * 5))["overall"]["perclos"]
    assert found == {"status": "assessed", "share": 0.1, "worst_window": None}


def test_what_lacks_its_input_is_not_assessed(tmp_path):
    summary = measure(tmp_path, frames([ROAD, ("lap", 8), ROAD]))
    skipped = {rule["rule"]: rule["reason"] for rule in summary["rules"] if rule["status"] == "not assessed"}
    assert skipped == {
        "task_total": "needs task intervals (--tasks)",
        "glance_at_speed": "needs speed_kmh in the track",
    }
    assert summary["overall"]["perclos"]["status"] == summary["overall"]["road_center"]["status"] == "not assessed"
    assert summary["overall"]["attend"]["empty_s"] == pytest.approx(6.1)


def test_a_drive_with_no_face_passes_no_rule(tmp_path):
    summary = measure(tmp_path, frames([(None, 5, {"speed_kmh": 60})]))
    assert summary["overall"]["coverage"] == 0 and summary["overall"]["eyes_off_road"]["share"] is None
    assert {rule["status"] for rule in summary["rules"]} == {"not assessed"}
