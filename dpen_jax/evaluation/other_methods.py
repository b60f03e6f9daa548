"""Other methods' answers, each from a CSV of points, heat maps or zones."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frame_lookup import file_key, nearest_time_s
from dpen_jax.core.frames_table import FrameRow, FrameSource, FramesTable, frame_sources, is_video, resolve_path
from dpen_jax.core.name_lists import counted
from dpen_jax.core.sheets import Sheet, canonical, read_sheet
from dpen_jax.evaluation.scored import MODEL

Answer = TypeVar("Answer")

_MEDIA = ("face", "scene")
_ROW_COLUMNS = ("session", *_MEDIA, "face_time_s", "scene_time_s")
_OWN_NAMES = (
    MODEL,
    "centre point",
    "fixed point",
    "linear regression",
    "car in front",
    "commonest zone",
    "random forest",
)
# Other programs round times, and even at 120 frames a second the neighbouring frame is further off than this.
_TIME_TOLERANCE_S = 0.006


@dataclasses.dataclass(frozen=True)
class OtherMethods:
    """By method, then by the index of the table's row."""

    points_px: dict[str, dict[int, tuple[float, float]]] = dataclasses.field(default_factory=dict)
    heat_maps: dict[str, dict[int, str]] = dataclasses.field(default_factory=dict)
    zones: dict[str, dict[int, str]] = dataclasses.field(default_factory=dict)


def read_other_methods(
    answers: Mapping[str, PathLike],
    maps: Mapping[str, PathLike],
    table: FramesTable,
    rows: Sequence[FrameRow],
    task: str,
) -> OtherMethods:
    """Rows are matched by their face and scene columns or, with neither, taken in the table's order like a track."""
    if taken := [name for name in answers if name.partition(",")[0] in _OWN_NAMES]:
        raise UserError(f"the table already has a row named {taken[0]!r}. Use --compare ANOTHER_NAME=FILE.")

    def read(
        paths: Mapping[str, PathLike], columns: Sequence[str], parse: Callable[[Sheet], Sequence[Answer | None]]
    ) -> dict[str, dict[int, Answer]]:
        sheets = {name: read_sheet(path, required=columns, optional=_ROW_COLUMNS) for name, path in paths.items()}
        return {name: _answers_by_row(sheet, parse(sheet), table, rows) for name, sheet in sheets.items()}

    if task == "gaze":
        return OtherMethods(read(answers, ("x_px", "y_px"), _points), read(maps, ("heat_map",), _heat_maps))
    if maps:
        raise UserError("--compare_maps is for point-of-gaze models. Compare zones with --compare.")
    return OtherMethods(zones=read(answers, ("zone",), _zones))


def _points(sheet: Sheet) -> list[tuple[float, float] | None]:
    points = np.stack([sheet.numbers("x_px"), sheet.numbers("y_px")], axis=1)
    sheet.require_pixels(points, "x_px and y_px")
    return [None if math.isnan(x + y) else (x, y) for x, y in points.tolist()]


def _heat_maps(sheet: Sheet) -> list[str | None]:
    return [resolve_path(sheet.path, cell) if cell else None for cell in sheet.text("heat_map")]


def _zones(sheet: Sheet) -> list[str | None]:
    return [canonical(cell) or None for cell in sheet.text("zone")]


def _answers_by_row(
    sheet: Sheet, answers: Sequence[Answer | None], table: FramesTable, rows: Sequence[FrameRow]
) -> dict[int, Answer]:
    if not any(answers):
        raise UserError(f"{sheet.path} holds no answers: its rows are missing or empty.")
    by_media = any(column in sheet for column in _MEDIA)
    matches = _match_by_media(sheet, answers, rows) if by_media else _match_in_order(sheet, table)
    found = {row.index: answer for row in rows if row.index in matches and (answer := answers[matches[row.index]])}
    if not found:
        raise UserError(
            f"{sheet.path} answers none of the rows to be scored."
            + (" Its paths must lead, from its own folder, to the table's files." if not matches else "")
        )
    return found


def _match_in_order(sheet: Sheet, table: FramesTable) -> dict[int, int]:
    if len(sheet) != len(table.rows):
        raise UserError(
            f"{sheet.path} has {counted(len(sheet), 'row')} and {table.path} has {len(table.rows):,}. "
            "Give one row for each, or add a face or scene column to match them by."
        )
    for row, session in zip(table.rows, sheet.text("session"), strict=True):
        if session and row.session not in (session, f"{row.subject}/{session}"):
            raise sheet.error(row.index, f"session is {session}, where the table has {row.session}. Keep its order.")
    return {index: index for index in range(len(sheet))}


def _match_by_media(sheet: Sheet, answers: Sequence[object], rows: Sequence[FrameRow]) -> dict[int, int]:
    """The sheet's row for each of `rows`: the same files, and the same time in the first of them."""
    columns = [column for column in _MEDIA if column in sheet]
    key = functools.cache(file_key)

    def locate(sources: Sequence[FrameSource | None]) -> tuple[Hashable, float]:
        time_s = sources[0].time_s if sources[0] and is_video(sources[0]) else None
        return tuple(source and key(source.path) for source in sources), time_s or 0.0

    listed: dict[Hashable, dict[float, int]] = collections.defaultdict(dict)
    for at, sources in enumerate(zip(*(frame_sources(sheet, column) for column in columns), strict=True)):
        if answers[at] is None:
            continue
        files, time_s = locate(sources)
        if answers[first := listed[files].setdefault(time_s, at)] != answers[at]:
            raise sheet.error(at, f"this frame has another answer on line {sheet.lines[first]}. Keep one.")
    times_s = {files: np.array(sorted(by_time)) for files, by_time in listed.items()}
    matches = {}
    for row in rows:
        files, time_s = locate([getattr(row, column) for column in columns])
        if files in listed and abs((found_s := nearest_time_s(times_s[files], time_s)) - time_s) <= _TIME_TOLERANCE_S:
            matches[row.index] = listed[files][found_s]
    return matches
