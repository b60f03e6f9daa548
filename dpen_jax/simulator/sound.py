"""The sound in the car, and what each camera's microphone makes of it."""

import numpy as np
import scipy.signal

from dpen_jax.simulator.gaze_script import START_S
from dpen_jax.simulator.geometry import Wander

RATE_HZ = 32_000
CLAP_S = 3.0


class CabinSound:
    """Engine, road, snatches of a voice and one clap, until `end_s` on the scene camera's clock."""

    def __init__(self, rng: np.random.Generator, end_s: float) -> None:
        self._times_s = times_s = np.arange(START_S, end_s, 1 / RATE_HZ)
        road = _filtered_noise(rng, len(times_s), (40, 900)) * np.exp(_slowly(rng, times_s, 0.4, (1, 12)))
        engine = _buzz(55 * np.exp(_slowly(rng, times_s, 0.2, (6, 30))))
        speaking = (_slowly(rng, times_s, 1, (3, 12)) + 0.3).clip(0, 1) * _slowly(rng, times_s, 1, (0.2, 0.6)).clip(0)
        voice = _band(_buzz(140 * np.exp(_slowly(rng, times_s, 0.15, (0.3, 2)))), (300, 3000))
        clap = _filtered_noise(rng, len(times_s), (700, 6000)) * np.exp(-np.abs(times_s - CLAP_S) / 0.012)
        self._samples = 0.03 * road + 0.02 * engine + 0.1 * speaking * voice + 0.35 * clap * (times_s >= CLAP_S)

    def record(self, rng: np.random.Generator, times_s: np.ndarray) -> np.ndarray:
        """One microphone's samples, taken at `times_s`, with its own band, level, hiss and rumble."""
        heard = _band(np.interp(times_s, self._times_s, self._samples), rng.uniform((60, 3500), (300, 9000)))
        hiss, rumble = rng.standard_normal(len(heard)), _filtered_noise(rng, len(heard), (30, 400))
        noisy = heard + rng.uniform(0.003, 0.012) * hiss + rng.uniform(0.01, 0.03) * rumble
        return np.tanh(rng.uniform(0.6, 2) * noisy).astype(np.float32)


def _slowly(
    rng: np.random.Generator, times_s: np.ndarray, deviation: float, periods: tuple[float, float]
) -> np.ndarray:
    coarse_s = times_s[:: RATE_HZ // 200]
    return np.interp(times_s, coarse_s, Wander(rng, deviation, periods)(coarse_s))


def _buzz(pitch_hz: np.ndarray) -> np.ndarray:
    return scipy.signal.sawtooth(2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ)


def _filtered_noise(rng: np.random.Generator, count: int, band_hz: tuple[float, float]) -> np.ndarray:
    samples = _band(rng.standard_normal(count), band_hz)
    return samples / samples.std()


def _band(samples: np.ndarray, band_hz: tuple[float, float] | np.ndarray) -> np.ndarray:
    return scipy.signal.sosfilt(scipy.signal.butter(2, band_hz, "bandpass", fs=RATE_HZ, output="sos"), samples)
