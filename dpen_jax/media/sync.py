"""Two cameras with steady clocks, aligned by their sound."""

import dataclasses
from typing import TypeVar

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.media.audio import SOUND_RATE_HZ
from dpen_jax.media.sound_matching import band_signature, match_moments, waveform_signature

Times = TypeVar("Times", float, np.ndarray)

# About -80 dB of full scale: an encoder's dither, not sound.
_SILENCE = 1e-4
# Sound takes 3 ms to travel a metre, so sources in different places disagree by this much.
_TOLERANCE_S = 0.008
_MIN_AGREEING = 0.7
_MIN_BAND_MOMENTS = 5
_FIT_MOMENTS = 200


class NoAlignment(UserError):
    """The sound does not tell how two recordings line up. Callers add how to give the offset instead."""


@dataclasses.dataclass(frozen=True)
class Alignment:
    """The other recording's clock: `other = reference + offset_s + drift * reference`.

    `offset_s` is positive when the other camera started first. `confidence` is the share of the time both were
    recording in which their sounds match under this alignment.
    """

    offset_s: float
    drift: float = 0.0
    confidence: float = 1.0

    def to_other(self, time_s: Times) -> Times:
        return time_s + self.offset_s + self.drift * time_s

    def to_reference(self, time_s: Times) -> Times:
        return (time_s - self.offset_s) / (1 + self.drift)


def align_sounds(reference: np.ndarray, other: np.ndarray, reference_name: str, other_name: str) -> Alignment:
    """For what `read_sound` returned. Raises NoAlignment, naming the file, for silence or unrelated sound."""
    for sound, name in ((reference, reference_name), (other, other_name)):
        if not is_audible(sound):
            raise NoAlignment(f"{name} {'is silent' if len(sound) else 'has no sound'}, so it cannot be aligned.")
    # One matching waveform window is proof. Loudness alone, which survives a large drift, must match for longer.
    for make_signature, fewest in ((waveform_signature, 1), (band_signature, _MIN_BAND_MOMENTS)):
        signature = make_signature(reference)
        moments_s = match_moments(signature, make_signature(other))
        if len(moments_s) >= fewest:
            break
    else:
        raise NoAlignment(f"the sound of {other_name} does not match that of {reference_name} at any one offset.")
    offset_s = float(np.median(moments_s[:, 1] - moments_s[:, 0]))
    both_s = min(len(reference) / SOUND_RATE_HZ, len(other) / SOUND_RATE_HZ - offset_s) - max(0, -offset_s)
    alignment, agreeing = _fit_line(moments_s, both_s)
    if agreeing.mean() < _MIN_AGREEING:
        raise NoAlignment(f"the offset between {reference_name} and {other_name} jumps or wanders. Was one edited?")
    return dataclasses.replace(alignment, confidence=min(1.0, float(agreeing.sum() * signature.window_s / 2 / both_s)))


def is_audible(sound: np.ndarray) -> bool:
    # Every tenth sample is plenty, and NumPy compares float16 slowly.
    return bool(np.abs(sound[::10]).max(initial=0) >= _SILENCE)


def _fit_line(moments_s: np.ndarray, both_s: float) -> tuple[Alignment, np.ndarray]:
    """The line through the moments that agree, and which those are."""
    times_s, lags_s = moments_s[:, 0], moments_s[:, 1] - moments_s[:, 0]
    sample = slice(None, None, len(times_s) // _FIT_MOMENTS + 1)
    spans_s, rises_s = (np.subtract.outer(values[sample], values[sample]) for values in (times_s, lags_s))
    # A slope from a short stretch would be mostly noise by the end of the recording.
    long = spans_s > max(2.0, both_s / 5)
    drift = float(np.median(rises_s[long] / spans_s[long])) if long.any() else 0.0
    offsets_s = lags_s - drift * times_s
    offset_s = float(np.median(offsets_s))
    return Alignment(offset_s, drift), np.abs(offsets_s - offset_s) < _TOLERANCE_S
