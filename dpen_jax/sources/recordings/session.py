"""One session's moments: which three frames belong together, and the label of each."""

import dataclasses
from pathlib import Path

import numpy as np
import pydantic

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import staged
from dpen_jax.core.frame_lookup import nearest_frames
from dpen_jax.core.identity import fingerprint, media_fingerprint
from dpen_jax.sources.glasses.exports import read_gaze_export
from dpen_jax.sources.glasses.samples import GlassesVideo
from dpen_jax.sources.glasses.transfer import GazeCarrier, Transfer, Verdict
from dpen_jax.sources.recordings.clocks import SessionClocks, align_session
from dpen_jax.sources.recordings.listing import RecordingSet

# Raise this when alignment or transfer changes, so that a resumed run does not mix old and new results.
_METHOD_VERSION = 1
_FRAMES_IN_PIECE = 240
_CLOCKS_FILE = pydantic.TypeAdapter(SessionClocks)

# The three frames' numbers; the scene frame's time on the glasses' clock, and the gaze then.
MOMENT = np.dtype(
    [("face", "<i8"), ("scene", "<i8"), ("glasses", "<i8"), ("gaze_time_s", "<f8"), ("gaze_px", "<f8", 2)]
)
LABEL = np.dtype([("verdict", "<U16"), ("point_px", "<f8", 2), ("homography", "<f8", (3, 3))])


@dataclasses.dataclass(frozen=True)
class Session:
    """A moment is a scene frame with the face and glasses frames nearest in time. `labels` has one for each."""

    recording: RecordingSet
    clocks: SessionClocks
    tracker: str
    moments: np.ndarray
    labels: np.ndarray
    # Scene frames left out because the glasses' clock was uncertain there, and because the user excluded them.
    unaligned_count: int
    excluded_count: int = 0

    @property
    def face_times_s(self) -> np.ndarray:
        return self.recording.face.times_s[self.moments["face"]]

    @property
    def scene_times_s(self) -> np.ndarray:
        return self.recording.scene.times_s[self.moments["scene"]]

    def pieces(self) -> list[slice]:
        return [slice(start, start + _FRAMES_IN_PIECE) for start in range(0, len(self.moments), _FRAMES_IN_PIECE)]

    def without(self, spans_s: list[tuple[float, float]]) -> "Session":
        keep = np.ones(len(self.moments), bool)
        for start_s, end_s in spans_s:
            keep &= (self.face_times_s < start_s) | (self.face_times_s > end_s)
        excluded = int((~keep).sum())
        return dataclasses.replace(self, moments=self.moments[keep], labels=self.labels[keep], excluded_count=excluded)


def plan_session(recording: RecordingSet, every: int, work: Path) -> Session:
    """Aligns the videos and pairs their frames. The labels are left for `label_piece`."""
    face, scene, glasses = recording.face, recording.scene, recording.glasses
    gaze = read_gaze_export(recording.gaze, GlassesVideo(glasses.times_s, glasses.size_px))
    clocks = _clocks(recording, work)
    scene_frames = np.arange(0, len(scene.times_s), every)
    face_times_s = clocks.scene.to_reference(scene.times_s[scene_frames])
    glasses_times_s = clocks.to_glasses(face_times_s)
    shared = face.covers(face_times_s) & glasses.covers(glasses_times_s)
    if not shared.any():
        raise UserError("the three videos share no moment. Check the files and the offsets, which are in seconds.")
    moments = np.zeros(shared.sum(), MOMENT)
    moments["scene"] = scene_frames[shared]
    moments["face"] = nearest_frames(face.times_s, face_times_s[shared])
    moments["glasses"] = nearest_frames(glasses.times_s, glasses_times_s[shared])
    moments["gaze_time_s"], moments["gaze_px"] = glasses_times_s[shared], gaze.at(glasses_times_s[shared])
    if np.isnan(moments["gaze_px"]).all():
        raise UserError(
            f"{recording.gaze} has no gaze while the three videos run. "
            f"Its times must be seconds from the first frame of {glasses.name}."
        )
    unaligned = int((face.covers(face_times_s) & np.isnan(glasses_times_s)).sum())
    return Session(recording, clocks, gaze.tracker, moments, np.zeros(len(moments), LABEL), unaligned)


def label_piece(recording: RecordingSet, moments: np.ndarray, work: Path) -> np.ndarray:
    """Carries the gaze of consecutive moments to the scene, or reads the result of an earlier run."""
    path = work / f"labels-{_key(recording, moments.tobytes())}.npy"
    if path.is_file():
        return np.load(path)
    carrier, labels = GazeCarrier(), np.zeros(len(moments), LABEL)
    pictures = zip(
        recording.glasses.pictures(moments["glasses"]), recording.scene.pictures(moments["scene"]), strict=True
    )
    for index, (moment, (glasses, scene)) in enumerate(zip(moments, pictures, strict=True)):
        transfer = Transfer(Verdict.UNREADABLE)
        if glasses is not None and scene is not None:
            frame_time_s = recording.glasses.times_s[moment["glasses"]]
            transfer = carrier.carry(glasses, scene, moment["gaze_px"], frame_time_s, moment["gaze_time_s"])
        labels[index] = tuple(np.nan if value is None else value for value in dataclasses.astuple(transfer))
    with staged(path) as draft:
        np.save(draft, labels)
    return labels


def _clocks(recording: RecordingSet, work: Path) -> SessionClocks:
    path = work / f"clocks-{_key(recording, recording.scene_offset_s, recording.glasses_offset_s)}.json"
    if not path.is_file():
        with staged(path) as draft:
            draft.write_bytes(_CLOCKS_FILE.dump_json(align_session(recording)))
    return _CLOCKS_FILE.validate_json(path.read_bytes())


def _key(recording: RecordingSet, *inputs: object) -> str:
    return fingerprint([_METHOD_VERSION, *map(media_fingerprint, recording.videos), *inputs])
