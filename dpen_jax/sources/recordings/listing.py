"""The list of recordings, and the spans that the user wants left out of them."""

import collections
import dataclasses
import math
from collections.abc import Collection

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import read_splits, resolve_path
from dpen_jax.core.sheets import Sheet, read_sheet
from dpen_jax.media.recording import Recording

_VIDEOS = ("face", "scene", "glasses")
_OFFSETS = ("scene_offset_s", "glasses_offset_s")


@dataclasses.dataclass(frozen=True)
class RecordingSet:
    """One session. An offset is that video's time at the face video's first frame; None has it measured."""

    subject: str
    session: str
    split: str | None
    face: Recording
    scene: Recording
    glasses: Recording
    gaze: str
    scene_offset_s: float | None
    glasses_offset_s: float | None

    @property
    def name(self) -> str:
        return f"{self.subject}/{self.session}"

    @property
    def videos(self) -> tuple[str, ...]:
        return (*self.face.chapters, *self.scene.chapters, *self.glasses.chapters)


def read_recordings(path: PathLike) -> list[RecordingSet]:
    """Reads and checks the list. The media are not opened, so that a missing file costs only its own session."""
    sheet = read_sheet(path, ("subject", "session", *_VIDEOS, "gaze"))
    sheet.require_rows("subject", "session", *_VIDEOS, "gaze")
    for column in sheet.cells:
        if "offset" in column and column not in _OFFSETS:
            raise UserError(f"{path} has a column {column}. The offsets are named {' and '.join(_OFFSETS)}.")
    files = {column: _files(sheet, column) for column in (*_VIDEOS, "gaze")}
    columns = zip(
        sheet.text("subject"),
        sheet.text("session"),
        read_splits(sheet),
        *(map(Recording.starting_with, files[column]) for column in _VIDEOS),
        files["gaze"],
        *([None if math.isnan(value) else value for value in sheet.numbers(column).tolist()] for column in _OFFSETS),
        strict=True,
    )
    recordings: dict[str, RecordingSet] = {}
    for row, values in enumerate(columns):
        recording = RecordingSet(*values)
        if recordings.setdefault(recording.name, recording) != recording:
            raise sheet.error(row, f"{recording.subject} has two sessions named {recording.session}. Rename one.")
    return list(recordings.values())


def read_exclusions(path: PathLike, recordings: Collection[RecordingSet]) -> dict[str, list[tuple[float, float]]]:
    """Spans of the face video's time, by `RecordingSet.name`. An empty start or end is the recording's own."""
    sheet = read_sheet(path, ("session", "start_s", "end_s"), ("subject",))
    spans = collections.defaultdict(list)
    columns = zip(recording_names(sheet, recordings), sheet.numbers("start_s"), sheet.numbers("end_s"), strict=True)
    for row, (name, start_s, end_s) in enumerate(columns):
        if end_s < start_s:
            raise sheet.error(row, "end_s is before start_s. Swap them.")
        spans[name].append((-math.inf if math.isnan(start_s) else start_s, math.inf if math.isnan(end_s) else end_s))
    return dict(spans)


def recording_names(sheet: Sheet, recordings: Collection[RecordingSet]) -> list[str]:
    """The recording that each row means. `subject` is needed only where drivers share a session name."""
    pairs = list(zip(sheet.text("subject"), sheet.text("session"), strict=True))
    names = {}
    for subject, session in dict.fromkeys(pairs):
        meant = [r.name for r in recordings if r.session == session and subject in ("", r.subject)]
        if len(meant) != 1:
            problem = (
                "belongs to several drivers. Add a subject column" if meant else "is not in the list of recordings"
            )
            raise sheet.error(pairs.index((subject, session)), f"session {session!r} {problem}.")
        names[subject, session] = meant[0]
    return [names[pair] for pair in pairs]


def _files(sheet: Sheet, column: str) -> list[str]:
    return [resolve_path(sheet.path, cell) for cell in sheet.text(column, paths=True)]
