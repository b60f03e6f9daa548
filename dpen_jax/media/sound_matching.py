"""Finds the moments at which two recordings heard the same thing.

A window of one recording is first looked for in all of the other. From there each next window is looked for only
near where its neighbour was found, which follows any drift and costs little.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from dpen_jax.media.audio import SOUND_RATE_HZ

_CHUNK_SAMPLES = 2**19
_WHITENING_SAMPLES = 2**13
_BAND_HOP_SAMPLES = 128
_BANDS = 32
_BAND_MEMORY_FRAMES = 9
_SPREAD_PROBES, _LOUD_PROBES = 16, 6
# A first match must beat every other place by this factor; a loop or a steady hum does not.
_MIN_UNIQUENESS = 1.35
_MIN_SEARCH_S = 0.12
_MAX_SEARCH_S = 20.0


@dataclasses.dataclass(frozen=True)
class Signature:
    """A sound as [channels, time] values of about unit variance, and how to match it."""

    values: np.ndarray
    rate_hz: float
    window_s: float
    # How fast the two clocks may run apart, in seconds a second.
    max_drift: float
    # In standard deviations of what unrelated sound gives. The waveform has far more places to match by chance.
    min_score: float
    # Peaks closer together than this are one match.
    echo_s: float = 0.1

    @property
    def window(self) -> int:
        return round(self.window_s * self.rate_hz)

    def __len__(self) -> int:
        return self.values.shape[1]

    def cut(self, start: int, length: int) -> np.ndarray:
        return _padded(self.values, start, length)


def waveform_signature(sound: np.ndarray) -> Signature:
    """The whitened waveform: exact to a sample and good in heavy noise, but only between steady clocks."""
    size, hop = _WHITENING_SAMPLES, _WHITENING_SAMPLES // 2
    taper = np.sin(np.pi * np.arange(size, dtype=np.float32) / size)
    white = np.zeros(len(sound) + 2 * size, np.float16)
    for start in range(-hop, len(sound), hop):
        spectrum = np.fft.rfft(_padded(sound, start, size) * taper)
        flat = np.fft.irfft(spectrum / (np.abs(spectrum) + 1e-9), norm="ortho") * taper
        # Clipped, so that a bang in one recording does not outweigh everything else in its window.
        white[start + hop : start + hop + size] += np.clip(flat, -4, 4)
    return Signature(white[None, hop : hop + len(sound)], SOUND_RATE_HZ, window_s=4, max_drift=0.002, min_score=7)


def band_signature(sound: np.ndarray) -> Signature:
    """How each frequency band's loudness changes: good to a few milliseconds even when a clock wanders."""
    hop, taper = _BAND_HOP_SAMPLES, np.hanning(2 * _BAND_HOP_SAMPLES).astype(np.float32)
    chunks = []
    for start in range(0, len(sound), _CHUNK_SAMPLES):
        samples = _padded(sound, start - hop, min(_CHUNK_SAMPLES, len(sound) - start + hop) + hop)
        frames = np.lib.stride_tricks.sliding_window_view(samples, 2 * hop)[::hop]
        power = np.abs(np.fft.rfft(frames * taper)[:, 1:]) ** 2
        chunks.append(np.log(power.reshape(len(power), _BANDS, -1).sum(axis=2).T + 1e-12))
    levels = np.ascontiguousarray(np.concatenate(chunks, axis=1))
    levels -= cv2.blur(levels, (_BAND_MEMORY_FRAMES, 1))
    levels *= 2
    return Signature(np.clip(levels, -2, 2, out=levels), SOUND_RATE_HZ / hop, window_s=2, max_drift=0.04, min_score=5)


def match_moments(reference: Signature, other: Signature) -> np.ndarray:
    """Rows of (reference time, other time) in seconds, in order. Empty if the sounds are unrelated."""
    if len(other) < len(reference):
        # Windows come from the shorter recording, where more of them lie in the part that both cover.
        return match_moments(other, reference)[:, ::-1]
    for seed in _probes(reference):
        first = _find(reference, other, seed, -reference.window // 2, len(other), _MIN_UNIQUENESS)
        if first is not None:
            step = reference.window // 2
            earlier = _follow(reference, other, first, range(seed - step, -step - 1, -step))
            later = _follow(reference, other, first, range(seed + step, len(reference) - step // 2, step))
            return np.array([*reversed(list(earlier)), first, *later]) / reference.rate_hz
    return np.zeros((0, 2))


def _probes(signature: Signature) -> list[int]:
    """Where to take the first window from: all over the recording, then at its sharpest sounds, such as a clap."""
    step = signature.window // 2
    starts = np.arange(0, max(1, len(signature) - step), step)
    spread = starts[np.unique(np.linspace(0, len(starts) - 1, _SPREAD_PROBES).astype(int))]
    middle_first = spread[np.argsort(np.abs(spread - np.median(spread)), kind="stable")]
    sharpness = [-np.mean(np.square(np.square(signature.cut(start, signature.window)))) for start in starts.tolist()]
    return list(dict.fromkeys([*middle_first.tolist(), *starts[np.argsort(sharpness)[:_LOUD_PROBES]].tolist()]))


def _follow(
    reference: Signature, other: Signature, last: tuple[float, float], starts: Iterable[int]
) -> Iterator[tuple[float, float]]:
    for start in starts:
        away_s = abs(start + reference.window / 2 - last[0]) / reference.rate_hz
        # The search also widens while nothing is found, so that it picks up again after a break in a recording.
        radius_s = _MIN_SEARCH_S + reference.max_drift * away_s + max(0, away_s - 2 * reference.window_s) / 2
        radius = math.ceil(min(radius_s, _MAX_SEARCH_S) * reference.rate_hz)
        expected = round(start + last[1] - last[0])
        if -reference.window < expected < len(other):
            uniqueness = _MIN_UNIQUENESS if away_s > reference.window_s else 1
            if found := _find(reference, other, start, expected - radius, expected + radius, uniqueness):
                last = found
                yield found


def _find(
    reference: Signature, other: Signature, start: int, first: int, last: int, uniqueness: float
) -> tuple[float, float] | None:
    """Looks for the window at `start` at the places first..last of `other`. Returns a moment, in samples of each."""
    window, echo = reference.cut(start, reference.window), math.ceil(reference.echo_s * reference.rate_hz)
    peaks = sorted(_peaks(window, other, first, last, echo), reverse=True)
    height, place = peaks[0]
    rival = next((h for h, p in peaks if abs(p - place) > echo), 0)
    products = np.stack([(window * other.cut(place + lag, reference.window)).sum(axis=0) for lag in (-1, 0, 1)])
    before, peak, after = products.sum(axis=1)
    # Dividing by the products' own spread keeps two unrelated bangs from passing as one.
    score = abs(peak) / (np.linalg.norm(products[1]) + 1e-9)
    if score < reference.min_score or height < uniqueness * rival or max(before / peak, after / peak) >= 1:
        return None
    # The lag holds where the agreement lies, which may be one end of the window.
    centre = np.clip(products[1] @ np.arange(reference.window) / peak, 0, reference.window)
    return float(start + centre), float(place + centre + (before - after) / (before - 2 * peak + after) / 2)


def _peaks(window: np.ndarray, other: Signature, first: int, last: int, echo: int) -> Iterator[tuple[float, int]]:
    """The two highest separate correlation peaks of each chunk, as (height, place)."""
    length = window.shape[1]
    size = cv2.getOptimalDFTSize(length + min(last - first + 1, _CHUNK_SAMPLES // len(window)))
    spectrum = np.fft.rfft(window, size).conj()
    for start in range(first, last + 1, size - length):
        correlation = np.fft.irfft((np.fft.rfft(other.cut(start, size)) * spectrum).sum(axis=0), size)
        correlation = correlation[: min(size - length, last + 1 - start)]
        if len(window) == 1:
            # A microphone may be wired either way round.
            correlation = np.abs(correlation)
        for _ in range(2):
            best = int(correlation.argmax())
            yield float(correlation[best]), start + best
            correlation[max(0, best - echo) : best + echo + 1] = 0


def _padded(values: np.ndarray, start: int, length: int) -> np.ndarray:
    """A float32 copy of `length` steps from `start` on the last axis, with zeros beyond the ends."""
    result = np.zeros((*values.shape[:-1], length), np.float32)
    inside = values[..., max(0, start) : max(0, start + length)]
    result[..., max(0, -start) : max(0, -start) + inside.shape[-1]] = inside
    return result
