"""Scores the prepared sessions against points and times known to be right: a person's, or the simulator's."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frame_lookup import nearest_frames
from dpen_jax.core.sheets import canonical, read_sheet
from dpen_jax.sources.glasses.columns import points
from dpen_jax.sources.recordings.listing import RecordingSet, recording_names
from dpen_jax.sources.recordings.session import Session

_VIDEOS = ("face", "glasses")


@dataclasses.dataclass(frozen=True)
class CheckedPoints:
    """True points of gaze in scene frames. NaN says that the frame has none."""

    names: np.ndarray
    video: str
    times_s: np.ndarray
    points_px: np.ndarray

    @classmethod
    def read(cls, path: PathLike, recordings: Collection[RecordingSet]) -> "CheckedPoints":
        sheet = read_sheet(path, ("session", "x_px", "y_px"), ("subject", "scene_time_s", "face_time_s"))
        video = "scene" if "scene_time_s" in sheet else "face"
        if f"{video}_time_s" not in sheet:
            raise UserError(f"{path} has no column named scene_time_s or face_time_s. Add one.")
        if np.isnan(times_s := sheet.numbers(f"{video}_time_s")).any():
            raise sheet.error(int(np.isnan(times_s).argmax()), f"{video}_time_s is empty. Give the frame's time.")
        return cls(np.array(recording_names(sheet, recordings)), video, times_s, points(sheet, "x_px", "y_px"))

    def score(self, sessions: Mapping[str, Session]) -> dict[str, Any]:
        found_px, gaze_px = np.full((2, *self.points_px.shape), np.nan)
        paired = np.zeros(len(self.names), bool)
        for name, session in sessions.items():
            rows = np.flatnonzero(self.names == name)
            own_s = session.scene_times_s if self.video == "scene" else session.face_times_s
            nearest = nearest_frames(own_s, self.times_s[rows])
            close = np.abs(own_s[nearest] - self.times_s[rows]) <= 0.51 * session.recording.scene.interval_s
            rows, nearest = rows[close], nearest[close]
            paired[rows] = True
            found_px[rows], gaze_px[rows] = session.labels["point_px"][nearest], session.moments["gaze_px"][nearest]
        true, found, tracked = (np.isfinite(px).all(axis=1) for px in (self.points_px, found_px, gaze_px))
        errors_px = np.linalg.norm(found_px - self.points_px, axis=1)[true & found]
        return {
            "checked": len(paired),
            "not_in_table": int((~paired).sum()),
            # What the glasses recorded no gaze for, no method could label.
            "attainable": int((true & tracked).sum()),
            "kept": len(errors_px),
            "kept_fraction": len(errors_px) / (true & tracked).sum() if len(errors_px) else None,
            "without_true_point": int((paired & ~true).sum()),
            "wrongly_labelled": int((found & ~true).sum()),
            **_summary(errors_px, "px"),
        }


@dataclasses.dataclass(frozen=True)
class CheckedTimes:
    """Moments whose time is known both in the face or glasses video and in the scene video."""

    names: np.ndarray
    videos: np.ndarray
    times_s: np.ndarray
    scene_times_s: np.ndarray

    @classmethod
    def read(cls, path: PathLike, recordings: Collection[RecordingSet]) -> "CheckedTimes":
        sheet = read_sheet(path, ("session", "video", "time_s", "scene_time_s"), ("subject",))
        videos = [canonical(video) for video in sheet.text("video")]
        for row, video in enumerate(videos):
            if video not in _VIDEOS:
                raise sheet.error(row, f"video is {video!r}. Use face or glasses.")
        names = np.array(recording_names(sheet, recordings))
        return cls(names, np.array(videos), sheet.numbers("time_s"), sheet.numbers("scene_time_s"))

    def score(self, sessions: Mapping[str, Session]) -> dict[str, Any]:
        """The error of each video's clock, over the time that the table covers."""
        errors_s = np.full(len(self.names), np.nan)
        for name, session in sessions.items():
            first_s, last_s = session.scene_times_s[[0, -1]]
            rows = (self.names == name) & (self.scene_times_s >= first_s) & (self.scene_times_s <= last_s)
            face_s = session.clocks.scene.to_reference(self.scene_times_s[rows])
            found_s = np.where(self.videos[rows] == "face", face_s, session.clocks.to_glasses(face_s))
            errors_s[rows] = np.abs(found_s - self.times_s[rows])
        known = {video: errors_s[(self.videos == video) & ~np.isnan(errors_s)] for video in _VIDEOS}
        return {video: {"checked": len(own), **_summary(1000 * own, "ms")} for video, own in known.items()}


def _summary(errors: np.ndarray, unit: str) -> dict[str, float | None]:
    measures: dict[str, Any] = {"median": np.median, "mean": np.mean, "max": np.max}
    return {
        f"{name}_error_{unit}": float(measure(errors)) if len(errors) else None for name, measure in measures.items()
    }
