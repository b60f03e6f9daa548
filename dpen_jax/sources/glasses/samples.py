"""Gaze samples, whatever tracker they came from."""

import dataclasses

import numpy as np

from dpen_jax.core.frame_lookup import nearest_frames

# Pupil Labs' advice, also used for any other export with a confidence column.
MIN_CONFIDENCE = 0.6
_SAME_MOMENT_S = 0.002
# A few lost samples of a fast tracker are bridged; a blink lasts much longer.
_BRIDGED_GAP_S = 0.03


@dataclasses.dataclass(frozen=True)
class GlassesVideo:
    """What a reader needs to know of the video that the gaze belongs to."""

    frame_times_s: np.ndarray
    size_px: tuple[int, int]

    def times_of(self, frames: np.ndarray) -> np.ndarray:
        """The times of frame numbers; NaN for those that the video does not have."""
        return np.interp(frames, np.arange(len(self.frame_times_s)), self.frame_times_s, left=np.nan, right=np.nan)


@dataclasses.dataclass(frozen=True)
class GazeSamples:
    """Times on the video's clock, in any order, and points from its top left: NaN in blinks and lost tracking."""

    tracker: str
    times_s: np.ndarray
    points_px: np.ndarray

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """The gaze at each time, between the samples on either side; NaN where one of them is missing."""
        known = np.isfinite(self.times_s + self.points_px.sum(axis=1))
        if not known.any():
            return np.full((len(times_s), 2), np.nan)
        known_s, moment = np.unique(self.times_s[known], return_inverse=True)
        means_px = [np.bincount(moment, axis) / np.bincount(moment) for axis in self.points_px[known].T]
        points_px = np.stack([np.interp(times_s, known_s, axis) for axis in means_px], axis=1)
        steps_s = np.diff(np.unique(self.times_s[np.isfinite(self.times_s)]))
        longest_gap_s = max(_BRIDGED_GAP_S, 1.5 * float(np.median(steps_s)) if len(steps_s) else 0)
        gaps_s = np.diff(known_s, prepend=-np.inf, append=np.inf)[np.searchsorted(known_s, times_s)]
        on_a_sample = np.abs(known_s[nearest_frames(known_s, times_s)] - times_s) <= _SAME_MOMENT_S
        return np.where((on_a_sample | (gaps_s <= longest_gap_s))[:, None], points_px, np.nan)
