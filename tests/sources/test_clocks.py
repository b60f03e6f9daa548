import numpy as np
import pytest

from dpen_jax.media.recording import Recording
from dpen_jax.media.sync import Alignment
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.sources.recordings.clocks import SessionClocks, consistent_moments, match_by_sound
from dpen_jax.sources.recordings.head_motion import match_turns, turning_speeds
from tests.media.sounds import RATE, cabin_sound, clock, heard

GLASSES_FRAME_S = 1 / 24


def to_face_s(glasses_s):
    """Up to 1.5% fast or slow."""
    return 4 + 1.005 * glasses_s + 0.06 * np.sin(glasses_s / 6)


def errors_s(moments_s, glasses_s, truth=to_face_s):
    clocks = SessionClocks(Alignment(0), "sound", consistent_moments(moments_s).tolist(), "sound")
    return np.abs(clocks.to_glasses(truth(glasses_s)) - glasses_s)


@pytest.mark.parametrize("speed", [0.955, 0.97, 1.02, 25 / 24])
def test_a_clock_that_is_several_percent_out_is_followed_by_sound(speed):
    sound = cabin_sound(2, 25)
    moments_s = match_by_sound(heard(sound, clock(25)), heard(sound, 2 + speed * clock(20), seed=1))
    assert errors_s(moments_s, np.arange(0, 20, 0.1), lambda t: 2 + speed * t).max() < GLASSES_FRAME_S / 3
    assert len(match_by_sound(cabin_sound(3, 25), sound)) < 3


def test_a_wandering_clock_is_followed_by_sound():
    sound = cabin_sound(2, 130)
    moments_s = match_by_sound(heard(sound, clock(130)), heard(sound, to_face_s(clock(120)), seed=1))
    assert errors_s(moments_s, np.arange(0, 120, 0.1)).max() < GLASSES_FRAME_S / 3


def test_alignment_picks_up_after_lost_time_and_admits_a_long_silence():
    def with_lost_time(glasses_s):
        return to_face_s(glasses_s) + 1.5 * (glasses_s > 20)

    sound = cabin_sound(2, 130)
    glasses = heard(sound, with_lost_time(clock(120)), seed=1)
    glasses[60 * RATE : 100 * RATE] = 0
    moments_s = match_by_sound(heard(sound, clock(130)), glasses)
    assert errors_s(moments_s, np.array([10, 35, 55, 110.0]), with_lost_time).max() < GLASSES_FRAME_S / 3
    assert np.isnan(errors_s(moments_s, np.array([80.0]), with_lost_time)).all()


def head_turns(seed, times_s, face_times_s, noise_deg):
    rng = np.random.default_rng(seed)
    starts_s = np.cumsum(rng.uniform(0.5, 3, 200))
    steps_deg = np.diff(rng.normal(0, (12, 4), (201, 2)), axis=0)
    angles_deg = (1 + np.tanh((face_times_s[:, None] - starts_s) / 0.12)) / 2 @ steps_deg
    return turning_speeds(times_s, np.diff(angles_deg + rng.normal(0, noise_deg, angles_deg.shape), axis=0))


def test_a_wandering_clock_is_followed_by_the_turns_of_the_head():
    face_s, glasses_s = np.arange(0, 250, 1 / 30), np.arange(0, 240, GLASSES_FRAME_S)
    face = head_turns(0, face_s, face_s, noise_deg=0.4)
    moments_s = match_turns(face, head_turns(0, glasses_s, to_face_s(glasses_s), noise_deg=0.05))
    assert errors_s(moments_s, glasses_s).max() < GLASSES_FRAME_S
    for seed in range(1, 9):
        assert not len(match_turns(face, head_turns(seed, glasses_s, glasses_s, noise_deg=0.05)))


@pytest.mark.parametrize("names", [("GOPR0123.MP4", "GP010123.MP4"), ("GX010123.MP4", "GX020123.MP4")])
def test_gopro_chapters_are_one_recording(tmp_path, names):
    sound = cabin_sound(0, 2).astype(np.float32)
    for chapter, name in enumerate((*names, "GX010124.MP4")):
        with VideoWriter(tmp_path / name, fps=10, sound=(sound[chapter % 2 * RATE :][:RATE], RATE)) as video:
            for frame in range(10):
                video.write(np.full((16, 16, 3), 100 * chapter + 5 * frame, np.uint8))
    camera = Recording.starting_with(tmp_path / names[0])
    assert camera.times_s == pytest.approx(np.arange(20) / 10)
    assert (camera.source(12).path, camera.source(12).time_s) == (str(tmp_path / names[1]), 0.2)
    assert [picture.mean() for picture in camera.pictures([9, 12])] == pytest.approx([45, 110], abs=3)
    assert np.corrcoef(camera.sound()[RATE : 2 * RATE], sound[RATE:])[0, 1] > 0.9
