"""The frames table: one row for each labelled moment."""

import collections
import dataclasses
import functools
import math
import os
import posixpath
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from etils import epath

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, is_remote
from dpen_jax.core.sheets import Sheet, canonical, read_sheet, sheet_writer

SPLITS = ("train", "validation", "test")
# The subject of data that does not say who is in it.
UNKNOWN_SUBJECT = "unknown"
# The simulator leaves its settings beside the table, under this name.
SIMULATION_FILE = "simulation.json"
SIMULATED_NOTE = "These figures are from simulated drives, and do not tell what holds on a road."
COLUMNS = ("subject", "session", "split", "face", "face_time_s", "scene", "scene_time_s", "x_px", "y_px", "zone")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".wmv")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
SPLIT_SYNONYMS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


class FrameSource(NamedTuple):
    """An image file, or the frame of a video that is presented at `time_s`."""

    path: str
    time_s: float | None = None

    @property
    def playing_order(self) -> tuple[str, float, str]:
        """A key that sorts videos by name and then by time, and stills by time."""
        return self.path if is_video(self) else "", self.time_s or 0.0, self.path


def is_video(source: FrameSource) -> bool:
    """An image's row may have a time too, so the file's name decides where it can."""
    path = source.path.lower()
    return path.endswith(VIDEO_SUFFIXES) or (source.time_s is not None and not path.endswith(IMAGE_SUFFIXES))


@dataclasses.dataclass(frozen=True, slots=True)
class FrameRow:
    index: int
    line: int
    subject: str
    # Unique to one subject: a name that several subjects use becomes "subject/name".
    session: str
    face: FrameSource
    scene: FrameSource | None
    point_px: tuple[float, float] | None
    zone: str | None
    split: str | None
    # Repeats an earlier row. It gets a track row, but is neither trained on nor scored twice.
    duplicate: bool = False


@dataclasses.dataclass(frozen=True)
class FramesTable:
    path: str
    rows: Sequence[FrameRow]

    @property
    def has_splits(self) -> bool:
        return self.rows[0].split is not None

    @property
    def is_simulated(self) -> bool:
        return from_simulator(self.path, {row.session: row.face.path for row in self.rows}.values())

    def error(self, row: FrameRow, problem: str) -> UserError:
        return UserError(f"{self.path}, line {row.line}: {problem}")


def from_simulator(sheet_path: PathLike, videos: Iterable[str]) -> bool:
    """Whether a sheet lies in the simulator's folder, or names local videos in its sessions' folders."""
    settings_files = {Path(video).parent.parent / SIMULATION_FILE for video in videos if not is_remote(video)}
    return epath.Path(sheet_path).with_name(SIMULATION_FILE).exists() or any(map(os.path.exists, settings_files))


def read_frames_table(path: PathLike) -> FramesTable:
    """Reads and checks a frames table. The media are not opened."""
    sheet = read_sheet(path, required=("subject", "session", "face"), optional=COLUMNS)
    sheet.require_rows("subject", "session", "face")
    columns = zip(
        sheet.text("subject"),
        _sessions(sheet),
        frame_sources(sheet, "face"),
        frame_sources(sheet, "scene"),
        _points(sheet),
        [zone or None for zone in map(functools.cache(canonical), sheet.text("zone"))],
        read_splits(sheet),
        strict=True,
    )
    rows: list[FrameRow] = []
    seen: set[Any] = set()
    for index, values in enumerate(columns):
        rows.append(FrameRow(index, sheet.lines[index], *values, duplicate=values in seen))  # type: ignore[arg-type, misc]
        seen.add(values)
    return FramesTable(str(path), rows)


def write_frames_table(path: PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes rows given as {column: value}. `Path` values are stored relative to the table."""
    rows = list(rows)
    used = dict.fromkeys(column for row in rows for column in row)
    columns = [c for c in COLUMNS if c in used] + [c for c in used if c not in COLUMNS]
    folder = Path(path).resolve().parent
    media = {value for row in rows for value in row.values() if isinstance(value, Path)}
    relative = {file: Path(os.path.relpath(file.resolve(), folder)).as_posix() for file in media}
    for file, name in relative.items():
        # Python holds such bytes as lone surrogates. They come from archives made on Windows.
        if any("\udc80" <= character <= "\udcff" for character in name):
            raise UserError(f"the name of {str(file)!a} is not UTF-8. Rename that file or folder.")
    with sheet_writer(path, columns) as write_row:
        for row in rows:
            write_row(relative[value] if isinstance(value, Path) else value for value in map(row.get, columns))


def resolve_path(sheet_path: str, cell: str) -> str:
    """The file that a cell names, relative to its sheet, with either kind of slash."""
    cell = cell.replace("\\", "/")
    if is_remote(cell) or PureWindowsPath(cell).drive:
        return cell
    if is_remote(sheet_path):
        scheme, _, location = sheet_path.partition("://")
        return f"{scheme}://{posixpath.normpath(posixpath.join(posixpath.dirname(location), cell))}"
    path = os.path.normpath(Path(sheet_path).parent.resolve() / cell)
    return path if cell.isascii() else str(_as_on_disk(Path(path)))


def _as_on_disk(path: Path) -> Path:
    """Files copied from a Mac keep their accents decomposed, and other systems then miss the name as it is typed."""
    if os.path.lexists(path) or path == path.parent:
        return path
    folder = _as_on_disk(path.parent)
    spellings = (folder / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next(filter(os.path.lexists, spellings), folder / path.name)


def frame_sources(sheet: Sheet, column: str) -> list[FrameSource | None]:
    """A column of images or videos, paired with its `<column>_time_s`."""
    cells, times = sheet.text(column, paths=True), sheet.numbers(f"{column}_time_s").tolist()
    paths = {cell: resolve_path(sheet.path, cell) for cell in set(cells) if cell}
    sources: list[FrameSource | None] = []
    for row, (cell, time_s) in enumerate(zip(cells, times, strict=True)):
        if cell.lower().endswith(VIDEO_SUFFIXES) and math.isnan(time_s):
            raise sheet.error(row, f"{column} is a video, so the row needs the frame's time in {column}_time_s.")
        sources.append(FrameSource(paths[cell], None if math.isnan(time_s) else time_s) if cell else None)
    return sources


def _sessions(sheet: Sheet) -> list[str]:
    pairs = list(zip(sheet.text("subject"), sheet.text("session"), strict=True))
    subjects_using = collections.Counter(session for _, session in set(pairs))
    return [session if subjects_using[session] == 1 else f"{subject}/{session}" for subject, session in pairs]


def _points(sheet: Sheet) -> list[tuple[float, float] | None]:
    if ("x_px" in sheet) != ("y_px" in sheet):
        raise UserError(f"{sheet.path} has no column named {'y_px' if 'x_px' in sheet else 'x_px'}. Add it.")
    points = np.stack([sheet.numbers("x_px"), sheet.numbers("y_px")], axis=1)
    known = ~np.isnan(points)
    if (half := known[:, 0] != known[:, 1]).any():
        raise sheet.error(int(half.argmax()), "only one of x_px and y_px is given. Give both or neither.")
    sheet.require_pixels(points, "x_px and y_px")
    return [None if math.isnan(x) else (x, y) for x, y in points.tolist()]


def read_splits(sheet: Sheet) -> Sequence[str | None]:
    cells = sheet.text("split")
    if not any(cells):
        return [None] * len(sheet)
    names = {cell: SPLIT_SYNONYMS.get(canonical(cell), canonical(cell)) for cell in set(cells)}
    for row, cell in enumerate(cells):
        if names[cell] not in SPLITS:
            raise sheet.error(row, f"split is {cell!r}. Use train, validation or test on every row, or on none.")
    return [names[cell] for cell in cells]
