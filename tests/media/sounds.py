"""Made-up cabin sound, and files that hold it."""

import fractions

import av
import numpy as np

from dpen_jax.media.audio import SOUND_RATE_HZ as RATE


def cabin_sound(seed, seconds):
    """Rumble that swells and fades, an engine's hum and a few knocks."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(int(seconds * RATE)) / RATE
    rumble = np.convolve(rng.normal(size=len(time_s)), np.hanning(5) / 2, "same")
    swell = np.interp(time_s, np.arange(0, seconds + 1, 0.3), rng.uniform(0.3, 1, len(np.arange(0, seconds + 1, 0.3))))
    sound = 0.05 * rumble * swell + 0.05 * np.sin(2 * np.pi * 90 * time_s)
    for start in rng.integers(0, len(sound) - 800, int(seconds / 4) + 1):
        sound[start : start + 800] += clap(rng)
    return sound


def clap(rng):
    return 0.3 * rng.normal(size=800) * np.exp(-np.arange(800) / 200)


def heard(sound, times_s, noise=0.01, seed=0):
    """What a microphone records if its samples fall at `times_s` of the sound."""
    samples = np.interp(times_s * RATE, np.arange(len(sound)), sound, left=0, right=0)
    return (samples + np.random.default_rng(seed).normal(0, noise, len(samples))).astype(np.float32)


def clock(seconds):
    return np.arange(int(seconds * RATE)) / RATE


def write_clip(path, sound, video_start_s=0.0, sound_start_s=0.0, lost_s=(0, 0)):
    """A tiny black video with the sound. The tracks may start apart, and a span of the sound may be left out."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=10, width=16, height=16)
        audio = container.add_stream("aac" if path.suffix == ".mp4" else "pcm_s16le", rate=RATE, layout="mono")
        for index in range(3):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            frame.pts = round(video_start_s * 10) + index
            container.mux(video.encode(frame))
        container.mux(video.encode())
        for start in range(0, len(sound), 1024):
            if not lost_s[0] < start / RATE < lost_s[1]:
                block = av.AudioFrame.from_ndarray(np.float32(sound[None, start : start + 1024]), "flt", "mono")
                block.sample_rate, block.time_base = RATE, fractions.Fraction(1, RATE)
                block.pts = start + round(sound_start_s * RATE)
                container.mux(audio.encode(block))
        container.mux(audio.encode())
    return path
