"""Records one session into its folder, and returns its rows for the tables that all sessions share."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dpen_jax.core.sheets import sheet_writer
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.simulator.annotations import BOX_COLUMNS, class_mask, mask_writer, visible_boxes
from dpen_jax.simulator.clocks import set_clocks
from dpen_jax.simulator.drive import Drive, Moment
from dpen_jax.simulator.settings import Session
from dpen_jax.simulator.sound import RATE_HZ, CabinSound
from dpen_jax.simulator.studio import Studio

CLOCK_COLUMNS = ("session", "video", "time_s", "scene_time_s")
FILES = {
    "face": "face.mp4",
    "scene": "scene.mp4",
    "glasses": "glasses.mp4",
    "gaze": "gaze.csv",
    "mask": "mask.mkv",
    "boxes": "boxes.csv",
}
_GLASSES_FPS, _GAZE_SAMPLES_PER_S = 24, 60


@dataclasses.dataclass
class SessionRows:
    frames: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    clocks: list[tuple[Any, ...]] = dataclasses.field(default_factory=list)


class Recording:
    """`report_progress` is told the share of the session that is done, after each frame."""

    def __init__(self, session: Session, out: Path, report_progress: Callable[[float], None]) -> None:
        self._session, self._settings, self._folder = session, session.settings, out / session.name
        self._files = {name: self._folder / file for name, file in FILES.items()}
        self._report_progress, self._frames_done = report_progress, 0
        self._drive = Drive(session)
        self._clocks = set_clocks(self._drive)
        self._duration_s = self._count_scene_frames() / self._settings.fps
        self._fps = {video: _GLASSES_FPS if video == "glasses" else self._settings.fps for video in self._clocks}
        # When each video's frames are taken, on the scene camera's clock.
        self._times_s = {
            video: clock.scene_time_s(self._ticks_s(self._fps[video])) for video, clock in self._clocks.items()
        }
        self._sounds = self._record_sounds() if self._settings.raw else {}
        self._rows = SessionRows()

    def record(self) -> SessionRows:
        self._folder.mkdir()
        with Studio(self._drive) as studio, contextlib.ExitStack() as files:
            self._film(studio, "face", studio.face)
            if self._settings.masks:
                masks = mask_writer(self._files["mask"], self._fps["scene"], self._drive.scene_camera.lens.size_px)
                self._write_mask = files.enter_context(masks)
                self._write_box = files.enter_context(sheet_writer(self._files["boxes"], BOX_COLUMNS))
            self._film(studio, "scene", lambda time_s: self._scene_frame(studio, time_s))
            if self._settings.raw:
                self._film(studio, "glasses", lambda time_s: studio.glasses(self._drive.moment(time_s), time_s))
                self._export_gaze()
                self._list_clocks()
        return self._rows

    def _count_scene_frames(self) -> int:
        fps, labels = self._settings.fps, self._session.labels
        if labels is None:
            return max(1, round(self._settings.duration_s * fps))
        count = 0
        while labels:
            labels -= self._drive.moment(count / fps).point_px is not None
            count += 1
            self._report_progress(0)
        return count

    def _ticks_s(self, per_second: float) -> np.ndarray:
        return np.arange(max(1, round(self._duration_s * per_second))) / per_second

    def _record_sounds(self) -> dict[str, tuple[np.ndarray, int]]:
        times_s = {video: clock.scene_time_s(self._ticks_s(RATE_HZ)) for video, clock in self._clocks.items()}
        sound = CabinSound(self._drive.rng("sound"), end_s=max(times[-1] for times in times_s.values()))
        return {
            video: (sound.record(self._drive.rng(f"{video} microphone"), times), RATE_HZ)
            for video, times in times_s.items()
        }

    def _film(self, studio: Studio, video: str, picture_at: Callable[[float], np.ndarray]) -> None:
        crf = self._settings.face_crf if video == "face" else self._settings.scene_crf
        crf += studio.sensors[video].crf_change
        preset = "slow" if self._settings.small_files else "ultrafast"
        with VideoWriter(self._files[video], self._fps[video], crf, preset, self._sounds.get(video)) as writer:
            for time_s in self._times_s[video].tolist():
                writer.write(picture_at(time_s))
                self._frames_done += 1
                self._report_progress(self._frames_done / sum(map(len, self._times_s.values())))

    def _scene_frame(self, studio: Studio, time_s: float) -> np.ndarray:
        """The scene's picture. Its labels, mask and boxes are kept on the way."""
        moment = self._drive.moment(time_s)
        picture = studio.scene(moment, time_s)
        self._keep_labels(moment, time_s)
        if self._settings.masks:
            tags, scene = studio.scene_tags(), f"{self._session.name}/{FILES['scene']}"
            self._write_mask(class_mask(tags, moment.street))
            for box in visible_boxes(tags, moment.street):
                self._write_box((scene, time_s, *box))
        return picture

    def _keep_labels(self, moment: Moment, time_s: float) -> None:
        face_clock, pose, fps = self._clocks["face"], moment.pose, self._fps["face"]
        face_frame = round((time_s - face_clock.start_s) / face_clock.rate * fps)
        if not 0 <= face_frame < len(self._times_s["face"]):
            return
        x_px, y_px = np.round(moment.point_px or (np.nan, np.nan), 2).tolist()
        angles = np.round([*pose.gaze_deg, *pose.head_deg[:2]], 2).tolist()
        row = {
            "subject": self._session.subject,
            "session": self._session.name,
            "face": self._files["face"],
            "face_time_s": face_frame / fps,
            "scene": self._files["scene"],
            "scene_time_s": time_s,
            "x_px": x_px,
            "y_px": y_px,
            "zone": pose.zone,
            "glance_zone": pose.glance_zone,
            "event": pose.event,
            **dict(zip(("yaw_deg", "pitch_deg", "head_yaw_deg", "head_pitch_deg"), angles, strict=True)),
            "eye_openness": round(pose.openness, 3),
        }
        if self._session.split:
            row["split"] = self._session.split
        if self._settings.masks:
            row |= {"gaze_object": moment.seen_object, "mask": self._files["mask"], "mask_time_s": time_s}
        self._rows.frames.append(row)

    def _export_gaze(self) -> None:
        """What the glasses' tracker would save: the point of gaze in its own video, on its own clock."""
        with sheet_writer(self._files["gaze"], ("time_s", "x_px", "y_px")) as write_row:
            for time_s in self._ticks_s(_GAZE_SAMPLES_PER_S):
                moment = self._drive.moment(float(self._clocks["glasses"].scene_time_s(time_s)))
                point_px = moment.pose.pupils_visible and self._drive.glasses_camera(moment.pose).pixel(moment.seen_m)
                write_row([time_s, *np.round(point_px or (np.nan, np.nan), 2)])
                self._report_progress(1)

    def _list_clocks(self) -> None:
        for video in ("face", "glasses"):
            times_s = zip(self._ticks_s(self._fps[video]), self._times_s[video], strict=True)
            self._rows.clocks += [(self._session.name, video, *pair) for pair in times_s]
