import tracemalloc

import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.media.audio import read_sound
from dpen_jax.media.sync import NoAlignment, align_sounds
from tests.media.alignment import align_by_sound
from tests.media.sounds import RATE, cabin_sound, clap, clock, heard, write_clip


def align(reference, other):
    return align_sounds(reference, other, "a.mp4", "b.mp4")


@pytest.mark.parametrize(
    ("offset_s", "drift", "seconds"), [(3.217, 0, 12), (-6.5, 1e-4, 60), (0.4, -1e-3, 40), (1, 0.01, 30), (0.31, 0, 2)]
)
def test_offset_and_drift_are_recovered(offset_s, drift, seconds):
    sound = cabin_sound(1, seconds + 20)
    reference = heard(sound, 10 + clock(seconds), seed=1)
    other = heard(sound, 10 + (clock(seconds) - offset_s) / (1 + drift), seed=2)
    alignment = align(reference, other)
    times_s = np.array([0.0, seconds])
    assert alignment.to_other(times_s) == pytest.approx(times_s * (1 + drift) + offset_s, abs=0.003)
    assert alignment.to_reference(alignment.to_other(5.0)) == pytest.approx(5)
    assert alignment.confidence > 0.7


def test_a_clap_alone_is_enough_but_gives_little_confidence():
    rng = np.random.default_rng(0)
    reference, other = rng.normal(0, 0.01, (2, 90 * RATE))
    bang = clap(rng)
    reference[7 * RATE :][:800] += bang
    other[9 * RATE :][:800] -= bang
    alignment = align(reference, other)
    assert (alignment.offset_s, alignment.drift) == pytest.approx((2, 0), abs=1e-3)
    assert alignment.confidence < 0.1


@pytest.mark.parametrize("seed", range(6))
def test_another_drive_with_the_same_hum_and_its_own_claps_is_refused(seed):
    with pytest.raises(NoAlignment, match=r"b\.mp4 does not match"):
        align(cabin_sound(seed, 20), cabin_sound(seed + 100, 20))


def test_a_loop_is_refused():
    loop = np.tile(cabin_sound(0, 1.5), 14)
    with pytest.raises(NoAlignment):
        align(heard(loop, clock(16), seed=1), heard(loop, clock(20) + 0.4, seed=2))


def test_a_cut_in_one_recording_is_refused():
    sound = cabin_sound(0, 80)
    with pytest.raises(NoAlignment, match="jumps"):
        align(sound, np.delete(sound, slice(36 * RATE, 37 * RATE)))


def test_silence_and_missing_sound_are_named():
    with pytest.raises(NoAlignment, match=r"b\.mp4 is silent"):
        align(cabin_sound(0, 3), np.zeros(RATE))
    with pytest.raises(NoAlignment, match=r"a\.mp4 has no sound"):
        align(np.zeros(0), cabin_sound(0, 3))


def test_offsets_are_between_the_pictures_even_if_the_tracks_start_apart(tmp_path):
    sound = cabin_sound(3, 8)
    reference = write_clip(tmp_path / "a.mp4", sound[RATE:])
    other = write_clip(tmp_path / "b.mkv", sound, video_start_s=2.0, sound_start_s=1.5)
    assert align_by_sound(reference, other).offset_s == pytest.approx(0.5, abs=0.002)


def test_sound_after_a_gap_keeps_its_time(tmp_path):
    sound = cabin_sound(3, 6)
    read = read_sound(write_clip(tmp_path / "a.mkv", sound, lost_s=(1, 2)))
    assert read[4 * RATE : 5 * RATE] == pytest.approx(sound[4 * RATE : 5 * RATE].clip(-1, 1), abs=0.002)


def test_unreadable_files_are_named(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    for name in ("a.mp4", "missing.mp4"):
        with pytest.raises(UserError, match=name):
            read_sound(tmp_path / name)


def test_working_memory_is_a_small_multiple_of_the_sound():
    sound = np.random.default_rng(0).standard_normal(600 * RATE, np.float32).astype(np.float16)
    tracemalloc.start()
    alignment = align(sound[RATE:], sound)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert alignment.offset_s == pytest.approx(1, abs=1e-4)
    assert peak < 2 * sound.nbytes + 32e6


@pytest.mark.parametrize(("band_hz", "snr_db"), [((0, 4000), -10), ((300, 3000), 0), ((0, 500), 0), ((2000, 4000), 0)])
def test_real_gopro_sound_under_noise_and_filtering(outside, tmp_path, band_hz, snr_db):
    from scipy import signal

    video = outside / "data/video/gopro.mp4"
    sound = read_sound(video).astype(np.float64)
    low, high = max(band_hz[0], 20), min(band_hz[1], 3900)
    filtered = signal.sosfilt(signal.butter(2, [low, high], "bandpass", fs=RATE, output="sos"), sound)
    other = heard(filtered, clock(9) + 1.2345, noise=filtered.std() * 10 ** (-snr_db / 20))
    alignment = align_by_sound(video, write_clip(tmp_path / "other.mp4", 0.1 * other / other.std()))
    assert alignment.to_other(np.array([1.3, 10])) == pytest.approx([0.0655, 8.7655], abs=0.002)


def test_real_videos_without_usable_sound(outside):
    videos = outside / "data/video"
    for name, problem in [("face.mp4", "has no sound"), ("highway.mp4", "is silent")]:
        with pytest.raises(NoAlignment, match=problem):
            align_by_sound(videos / "gopro.mp4", videos / name)
