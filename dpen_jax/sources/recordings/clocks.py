"""How a session's three videos line up in time."""

import dataclasses
import logging
from collections.abc import Iterator

import numpy as np

from dpen_jax.core.frame_lookup import nearest_frames
from dpen_jax.media.audio import SOUND_RATE_HZ
from dpen_jax.media.sound_matching import band_signature, match_moments
from dpen_jax.media.sync import Alignment, NoAlignment, align_sounds, is_audible
from dpen_jax.sources.recordings.listing import RecordingSet

_MIN_MOMENTS = 3
# A moment this far off its neighbours' lag is a false match.
_OUTLIER_S = 0.04
# Further than this from any matched moment, or beyond the first or last, a wandering clock may be a frame or more out.
_TRUSTED_WITHIN_S, _TRUSTED_BEYOND_S = 10.0, 5.0
# A measurement this close to the offset that the user gave refines it; any other is ignored.
_AGREES_WITHIN_S = 1.0
_SLOPE_SPAN_S = 4.0
# Sound matches only within about 1.5% of its own speed, so a clock further out is tried at these.
_OTHER_SPEEDS_PERCENT = (102, 98, 104, 96)
_ENOUGH_MOMENTS_PER_S = 0.7

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class SessionClocks:
    """The scene's and the glasses' clocks against the face video's. Each method is "sound", "picture" or "given"."""

    scene: Alignment
    scene_method: str
    # Ascending (face time, glasses time) pairs; the clock runs straight between them.
    glasses_moments_s: list[tuple[float, float]]
    glasses_method: str

    def to_glasses(self, face_times_s: np.ndarray) -> np.ndarray:
        """NaN where the alignment is too uncertain."""
        face_s, glasses_s = np.array(self.glasses_moments_s).T
        lags_s = glasses_s - face_s
        if self.glasses_method == "given":
            return face_times_s + lags_s[0]
        # Beyond the first and last moments the clock keeps the rate it had there.
        start_rise_s, end_rise_s = np.interp((face_s[0] + _SLOPE_SPAN_S, face_s[-1] - _SLOPE_SPAN_S), face_s, lags_s)
        before = np.minimum(face_times_s - face_s[0], 0) * (start_rise_s - lags_s[0]) / _SLOPE_SPAN_S
        after = np.maximum(face_times_s - face_s[-1], 0) * (lags_s[-1] - end_rise_s) / _SLOPE_SPAN_S
        trusted = np.abs(face_s[nearest_frames(face_s, face_times_s)] - face_times_s) <= _TRUSTED_WITHIN_S
        trusted &= (face_times_s >= face_s[0] - _TRUSTED_BEYOND_S) & (face_times_s <= face_s[-1] + _TRUSTED_BEYOND_S)
        return np.where(trusted, face_times_s + np.interp(face_times_s, face_s, lags_s) + before + after, np.nan)


def align_session(recording: RecordingSet) -> SessionClocks:
    """Raises NoAlignment, with the column to fill in, rather than guess."""
    face_sound, scene_sound = recording.face.sound(), recording.scene.sound()
    if recording.scene_offset_s is not None:
        scene, method = Alignment(recording.scene_offset_s), "given"
    else:
        try:
            scene, method = align_sounds(face_sound, scene_sound, recording.face.name, recording.scene.name), "sound"
        except NoAlignment as error:
            raise NoAlignment(f"{error} {_remedy('scene')}") from error
    given_s = recording.glasses_offset_s
    for glasses_method, found_s in _glasses_candidates(recording, face_sound, scene_sound, scene):
        moments_s = consistent_moments(found_s)
        if len(moments_s) >= _MIN_MOMENTS and (given_s is None or _agrees(moments_s[0], given_s)):
            return SessionClocks(
                scene, method, [(face, glasses) for face, glasses in moments_s.tolist()], glasses_method
            )
    if given_s is None:
        raise NoAlignment(
            f"{recording.glasses.name} matches {recording.face.name} neither in its sound nor in the head's turns. "
            + _remedy("glasses")
        )
    _log.warning("%s: using glasses_offset_s throughout, as nothing tells how that clock wanders.", recording.name)
    return SessionClocks(scene, method, [(0.0, given_s)], "given")


def match_by_sound(steady: np.ndarray, glasses: np.ndarray) -> np.ndarray:
    """Rows of (steady camera's time, glasses time) in seconds."""
    reference = band_signature(steady)
    best_s = match_moments(reference, band_signature(glasses))
    for percent in _OTHER_SPEEDS_PERCENT:
        if len(best_s) >= _ENOUGH_MOMENTS_PER_S * min(len(steady), len(glasses)) / SOUND_RATE_HZ:
            break
        from scipy.signal import resample_poly

        stretched = band_signature(resample_poly(glasses.astype(np.float32), percent, 100))
        best_s = max(best_s, match_moments(reference, stretched) * (1, 100 / percent), key=len)
    return best_s


def consistent_moments(moments_s: np.ndarray) -> np.ndarray:
    """In order, without those whose lag stands out from their neighbours'. Steps and slopes are kept."""
    if len(moments_s) < _MIN_MOMENTS:
        return moments_s
    moments_s = moments_s[np.argsort(moments_s[:, 0])]
    lags_s = moments_s[:, 1] - moments_s[:, 0]
    around_s = np.lib.stride_tricks.sliding_window_view(np.pad(lags_s, 2, "reflect", reflect_type="odd"), 5)
    return moments_s[np.abs(lags_s - np.median(around_s, axis=1)) < _OUTLIER_S]


def _glasses_candidates(
    recording: RecordingSet, face_sound: np.ndarray, scene_sound: np.ndarray, scene: Alignment
) -> Iterator[tuple[str, np.ndarray]]:
    """Lazily, the cheapest way first."""
    if is_audible(glasses_sound := recording.glasses.sound()):
        for sound, clock in ((face_sound, Alignment(0.0)), (scene_sound, scene)):
            if is_audible(sound):
                own_s, glasses_s = match_by_sound(sound, glasses_sound).T
                yield "sound", np.stack([clock.to_reference(own_s), glasses_s], axis=1)
    from dpen_jax.sources.recordings.head_motion import match_by_head_motion

    _log.info("%s: the glasses cannot be aligned by sound; comparing the head's turns instead.", recording.name)
    yield "picture", match_by_head_motion(recording.face, recording.glasses)


def _agrees(first_moment_s: np.ndarray, offset_s: float) -> bool:
    face_s, glasses_s = first_moment_s
    return abs(glasses_s - face_s - offset_s) < _AGREES_WITHIN_S + 0.02 * face_s


def _remedy(video: str) -> str:
    return (
        f"Check the files, or give {video}_offset_s in the list: "
        f"the time of one event in the {video} video, minus its time in the face video."
    )
