"""Aligns the glasses by picture: every turn of the head shows in the face video and sweeps the glasses' view.

Matching the street instead would be late or early by the time the car takes to cover the distance between the two
cameras, about two frames in town, and would tell nothing at a red light.
"""

import itertools

import cv2
import numpy as np
from scipy.interpolate import make_smoothing_spline

from dpen_jax.core.frames_table import FrameRow
from dpen_jax.core.progress import progress_bar
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.media.recording import Recording
from dpen_jax.media.sound_matching import Signature, match_moments
from dpen_jax.sources.glasses.view_matching import project, scaled_grey, view_motion

_RATE_HZ = 60
_PICTURE_PX = 640
# Only the order of size matters: turns are compared by their shape.
_GLASSES_FIELD_OF_VIEW_DEG = 80
_BRISK_DEG_S = 15
_COARSE_WINDOW_S = 24
_WINDOW, _SEARCH = 2 * _RATE_HZ, _RATE_HZ // 2
_STIFFNESS = 2.0
_MIN_SIMILARITY = 0.85
_MIN_TURNS, _MIN_MATCHING = 5, 0.5
_SHORTEST_S = 4


def match_by_head_motion(face: Recording, glasses: Recording) -> np.ndarray:
    """Rows of (face time, glasses time) in seconds. Empty if the head's turns do not match."""
    if min(face.times_s[-1], glasses.times_s[-1]) < _SHORTEST_S:
        return np.zeros((0, 2))
    return match_turns(_turns_in_face_video(face), _turns_of_view(glasses))


def match_turns(face: np.ndarray, glasses: np.ndarray) -> np.ndarray:
    """The same for two [yaw and pitch, time] series from `turning_speeds`."""
    window_s = min(_COARSE_WINDOW_S, face.shape[1] / _RATE_HZ, glasses.shape[1] / _RATE_HZ)
    rough = match_moments(_rhythm(face, window_s), _rhythm(glasses, window_s)) * _RATE_HZ
    if not len(rough):
        return rough
    starts = np.arange(0, face.shape[1] - _WINDOW, _WINDOW // 3)
    lags = np.interp(starts + _WINDOW / 2, rough[:, 0], rough[:, 1] - rough[:, 0]).round().astype(int)
    padded = np.pad(glasses, ((0, 0), (_SEARCH, _SEARCH)))
    turns = [
        _match_turn(face[:, start : start + _WINDOW], padded[:, start + lag :][:, : _WINDOW + 2 * _SEARCH], start, lag)
        for start, lag in zip(starts, lags, strict=True)
        if 0 <= start + lag <= glasses.shape[1] - _WINDOW and _holds_turn(face[:, start : start + _WINDOW])
    ]
    matched = [turn for turn in turns if turn]
    # One turn looks much like another, so a few matches prove nothing.
    if len(matched) <= _MIN_MATCHING * len(turns):
        return np.zeros((0, 2))
    times, lags, weights = np.array(matched).T
    return _smoothed(times / _RATE_HZ, lags / _RATE_HZ, weights)


def turning_speeds(times_s: np.ndarray, steps_deg: np.ndarray) -> np.ndarray:
    """Degrees a second on a steady clock, from the turn between each frame and the next; 0 where that is NaN."""
    angles_deg = np.cumsum(np.vstack([(0, 0), np.nan_to_num(steps_deg)]), axis=0)
    grid_s = np.arange(0, times_s[-1] + 2 / _RATE_HZ, 1 / _RATE_HZ)
    speeds = np.array(
        [np.gradient(np.interp(grid_s, times_s, axis), 1 / _RATE_HZ) for axis in angles_deg.T], np.float32
    )
    return cv2.GaussianBlur(speeds, (13, 1), 2.5)


def _rhythm(speeds: np.ndarray, window_s: float) -> Signature:
    """Levelled, so that the largest turn does not decide alone, and blurred to bear the drift within a window."""
    values = cv2.GaussianBlur(np.tanh(speeds / _BRISK_DEG_S), (37, 1), 6)
    return Signature(values, _RATE_HZ, window_s, max_drift=0.04, min_score=5, echo_s=0.6)


def _holds_turn(window: np.ndarray) -> bool:
    """A window with only the start or the end of a turn would fit many others."""
    return bool(np.abs(window).max() >= _BRISK_DEG_S and abs(_centre(window) - _WINDOW / 2) < _WINDOW / 3)


def _centre(window: np.ndarray) -> float:
    return float(np.average(np.arange(_WINDOW), weights=np.square(window).sum(axis=0)))


def _match_turn(window: np.ndarray, nearby: np.ndarray, start: int, lag: int) -> tuple[float, float, float] | None:
    """The turn's time, its exact lag, and a weight that grows as the match gets sharper and closer."""
    similarity = cv2.matchTemplate(nearby, window, cv2.TM_CCORR_NORMED)[0]
    best = int(similarity[1:-1].argmax()) + 1
    before, peak, after = similarity[best - 1 : best + 2].tolist()
    if peak < _MIN_SIMILARITY or peak <= max(before, after):
        return None
    sharpness = 2 * peak - before - after
    exact_lag = lag - _SEARCH + best + (after - before) / sharpness / 2
    return start + _centre(window), exact_lag, sharpness / (1.01 - peak)


def _smoothed(times_s: np.ndarray, lags_s: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The moments along a smooth curve, since a slow turn alone may be a frame or two out."""
    # Overlapping windows find one turn several times.
    times_s, same = np.unique(np.round(times_s * 2) / 2, return_inverse=True)
    totals = np.bincount(same, weights)
    if len(times_s) < _MIN_TURNS:
        return np.zeros((0, 2))
    curve = make_smoothing_spline(times_s, np.bincount(same, weights * lags_s) / totals, totals, _STIFFNESS)
    return np.stack([times_s, times_s + curve(times_s)], axis=1)


def _turns_in_face_video(face: Recording) -> np.ndarray:
    sources = map(face.source, range(len(face.times_s)))
    faces = find_table_faces(
        [FrameRow(i, i, "", "", source, None, None, None, None) for i, source in enumerate(sources)]
    )
    poses_deg = [found.head_pose_deg[:2] if (found := faces.face(i)) else (np.nan, np.nan) for i in range(len(faces))]
    return turning_speeds(face.times_s, np.diff(poses_deg, axis=0))


def _turns_of_view(glasses: Recording) -> np.ndarray:
    frames = range(len(glasses.times_s))
    pictures = progress_bar("Following the glasses' view", glasses.pictures(frames), total=len(frames), unit="frame")
    greys = (None if picture is None else scaled_grey(picture, _PICTURE_PX)[0] for picture in pictures)
    steps_deg = np.full((len(frames) - 1, 2), np.nan)
    for step, (before, after) in enumerate(itertools.pairwise(greys)):
        if before is not None and after is not None and (motion := view_motion(before, after)) is not None:
            centre_px = np.array(before.shape[::-1]) / 2
            # Turning right sweeps the view left; turning up sweeps it down.
            shift = (project(motion, centre_px) - centre_px) / before.shape[1]
            steps_deg[step] = shift * (-_GLASSES_FIELD_OF_VIEW_DEG, _GLASSES_FIELD_OF_VIEW_DEG)
    return turning_speeds(glasses.times_s, steps_deg)
