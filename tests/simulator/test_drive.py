"""The labels, which need no renderer."""

import collections

import numpy as np
import pytest

from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.simulator.drive import Drive
from dpen_jax.simulator.geometry import direction
from dpen_jax.simulator.settings import choose_settings, plan_sessions


def drives(**changes):
    return [Drive(session) for session in plan_sessions(choose_settings(**changes))]


@pytest.fixture(scope="module")
def moments():
    return [(drive, drive.moment(t)) for drive in drives(seed=5, drivers=30, sessions=30) for t in range(0, 100, 2)]


def test_labels_do_not_depend_on_the_frame_rate_or_the_order_of_asking():
    dense, sparse, other = (drives(seed=seed, sessions=1)[0] for seed in (3, 3, 4))
    forwards = [dense.moment(t).point_px for t in np.arange(0, 20, 0.25)][::8]
    backwards = [sparse.moment(t).point_px for t in np.arange(18, -1, -2.0)]
    assert forwards == backwards[::-1]
    assert any(forwards)
    assert forwards != [other.moment(t).point_px for t in range(0, 20, 2)]


def test_a_driver_keeps_their_habits_but_not_their_mountings():
    first, second, stranger, _ = drives(drivers=2, sessions=4)
    assert np.array_equal(first.driver.habits.optical_axes_deg, second.driver.habits.optical_axes_deg)
    assert not np.allclose(first.driver.habits.optical_axes_deg, stranger.driver.habits.optical_axes_deg)
    assert not np.allclose(first.scene_camera.rotation, second.scene_camera.rotation)
    assert not np.allclose(first.face_camera.position_m, second.face_camera.position_m)


def test_the_mean_point_scores_about_as_in_the_paper(moments):
    points = np.array([moment.point_px for _, moment in moments if moment.point_px])
    assert np.linalg.norm(points - points.mean(axis=0), axis=1).mean() == pytest.approx(141, abs=15)


def test_drivers_mostly_look_forward_and_visit_every_zone(moments):
    counts = collections.Counter(moment.pose.zone for _, moment in moments)
    assert set(counts) == set(CABIN_ZONES)
    assert 0.6 < counts["forward"] / len(moments) < 0.85


def test_only_open_eyes_on_the_street_have_a_point(moments):
    labelled = [moment.pose for _, moment in moments if moment.point_px]
    assert {pose.zone for pose in labelled} == {"forward"}
    assert min(pose.openness for pose in labelled) >= 0.5
    assert len(labelled) > 0.9 * sum(moment.pose.zone == "forward" for _, moment in moments)


@pytest.mark.parametrize(
    ("zone", "yaw_deg", "pitch_deg"),
    [
        ("left", (-80, -30), (-25, 10)),
        ("right", (55, 80), (-20, 10)),
        ("rearview", (25, 52), (0, 25)),
        ("speedometer", (-15, 15), (-35, -12)),
        ("center_stack", (20, 45), (-42, -18)),
        ("lap", (-20, 40), (-62, -38)),
    ],
)
def test_zones_lie_where_they_do_in_a_left_hand_drive(moments, zone, yaw_deg, pitch_deg):
    gazes = np.array([m.pose.gaze_deg for _, m in moments if m.pose.zone == zone and m.pose.event == "fixation"])
    low, high = np.transpose([yaw_deg, pitch_deg])
    assert ((gazes > low) & (gazes < high)).all(axis=1).mean() > 0.95


def test_depth_moves_the_point(moments):
    shifts_px = [
        np.linalg.norm(np.subtract(afar, moment.point_px))
        for drive, moment in moments
        if moment.point_px and (afar := drive.scene_camera.pixel(1e6 * direction(*moment.pose.gaze_deg)))
    ]
    assert np.percentile(shifts_px, 10) < 5
    assert np.percentile(shifts_px, 90) > 15


def test_a_drive_has_saccades_blinks_and_long_distractions():
    driver = drives(seed=6, sessions=1)[0].driver
    poses = [driver.pose(t) for t in np.arange(0, 120, 1 / 20)]
    assert {pose.event for pose in poses} == {"fixation", "saccade", "blink"}
    assert any(pose.zone == "eyes_closed" and pose.glance_zone == "forward" for pose in poses)
    away = "".join("." if pose.glance_zone == "forward" else "x" for pose in poses)
    lengths_s = [len(run) / 20 for run in away.split(".") if run]
    assert sum(length > 2 for length in lengths_s) >= 2
    assert sum(length < 1.5 for length in lengths_s) >= 5
    assert np.abs(np.diff([pose.head_deg for pose in poses], axis=0)).max() < 20, "the head never jumps"
