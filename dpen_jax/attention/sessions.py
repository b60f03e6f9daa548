"""Reads a track, ours or another tracker's, into arrays for each session."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from dpen_jax.attention.profiles import GlanceSettings, Settings
from dpen_jax.attention.spans import is_gap
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.sheets import Sheet, canonical, read_sheet
from dpen_jax.core.track import Status

UNKNOWN = -1
_NUMBERS = ("scene_time_s", "x_px", "y_px", "radius_px", "yaw_deg", "pitch_deg", "eye_openness", "speed_kmh")
_OF_THE_FACE = ("x_px", "y_px", "yaw_deg", "pitch_deg", "eye_openness")
_NO_ZONE = ("", "_", "na", "n/a", "#n/a", "nan", "null", "none")
# Satellite receivers often give the speed once a second.
_SPEED_HOLDS_S = 2.0
_LONGEST_USUAL_STEP_S = 5.0
_COARSE_STEP_S = 0.25


@dataclasses.dataclass(frozen=True)
class Session:
    """Rows in time order. A row stands for the time from `time_s` to `end_s`. Unknown numbers are NaN."""

    name: str
    time_s: np.ndarray
    end_s: np.ndarray
    zone_names: Sequence[str]
    # Indices into `zone_names`, or UNKNOWN.
    zone: np.ndarray
    scene_time_s: np.ndarray
    x_px: np.ndarray
    y_px: np.ndarray
    radius_px: np.ndarray
    yaw_deg: np.ndarray
    pitch_deg: np.ndarray
    eye_openness: np.ndarray
    speed_kmh: np.ndarray

    @functools.cached_property
    def length_s(self) -> np.ndarray:
        return self.end_s - self.time_s

    def in_zones(self, wanted: Callable[[str], bool]) -> np.ndarray:
        """For each row, whether its zone is known and wanted."""
        return np.array([*map(wanted, self.zone_names), False])[self.zone]

    def row_at(self, time_s: float) -> int:
        """The last row that starts before `time_s`."""
        return max(int(np.searchsorted(self.time_s, time_s)) - 1, 0)


def read_sessions(path: PathLike, settings: Settings) -> tuple[list[Session], list[str]]:
    """The track's sessions, and notes on what was left out or is doubtful."""
    sheet = read_sheet(path, required=("time_s", "zone"), optional=("session", "status", *_NUMBERS))
    sheet.require_rows()
    time_s = sheet.numbers("time_s")
    timed = ~np.isnan(time_s)
    if not timed.any():
        raise UserError(f"{path}: time_s is empty. Glances need times: use a video, or a table with face_time_s.")
    notes = [] if timed.all() else [f"Rows with no time_s are left out: {(~timed).sum():,} of {len(sheet):,}."]
    names, session_of_row = _codes(sheet.text("session"))
    zone_names, columns = _read_columns(sheet, settings)
    order = np.flatnonzero(timed)[np.argsort(session_of_row[timed], kind="stable")]
    # So that hours of rows are held only once, the columns are sorted one by one, and sessions are views of them.
    time_s = time_s[order]
    columns = {name: columns.pop(name)[order] for name in list(columns)}
    starts = np.flatnonzero(np.diff(session_of_row[order])) + 1
    sessions = []
    for part in map(slice, [0, *starts], [*starts, None]):
        rows = order[part]
        end_s = _row_ends(sheet, rows, time_s[part], settings.glances)
        own = {name: values[part] for name, values in columns.items()}
        own["speed_kmh"][:] = _held(own["speed_kmh"], time_s[part], _SPEED_HOLDS_S)
        if np.isnan(own["scene_time_s"]).all():
            own["scene_time_s"][:] = time_s[part]
        sessions.append(Session(names[session_of_row[rows[0]]], time_s[part], end_s, zone_names, **own))
    lasting = [session for session in sessions if session.length_s.any()]
    if not lasting:
        raise UserError(f"{path} has no session with rows at two different times, so nothing has a length.")
    if len(lasting) < len(sessions):
        notes.append(f"Sessions of a single moment are left out: {len(sessions) - len(lasting)} of {len(sessions)}.")
    return lasting, notes + _timing_notes(lasting)


def _read_columns(sheet: Sheet, settings: Settings) -> tuple[list[str], dict[str, np.ndarray]]:
    statuses, status = _codes(sheet.text("status"))
    # Some trackers repeat their last answer when they lose the face.
    lost = np.array([canonical(name) in (Status.NO_FACE, Status.UNREADABLE) for name in statuses])[status]
    cells, cell_of_row = _codes(sheet.text("zone"))
    names = [canonical(cell) for cell in cells]
    settings.check_zones((name for name in names if name not in _NO_ZONE), sheet.path)
    zone_names = [name for name, role in settings.zones.items() if name in names and role != "unknown"]
    zone_of_cell = np.array([zone_names.index(name) if name in zone_names else UNKNOWN for name in names])
    columns = {name: sheet.numbers(name) if name in sheet else np.full(len(sheet), np.nan) for name in _NUMBERS}
    for name in _OF_THE_FACE:
        columns[name][lost] = np.nan
    return zone_names, columns | {"zone": np.where(lost, UNKNOWN, zone_of_cell[cell_of_row])}


def _codes(cells: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The different cells in the order they first appear, and each cell's index among them."""
    indices = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
    return list(indices), np.fromiter(map(indices.__getitem__, cells), np.int32, len(cells))


def _row_ends(sheet: Sheet, rows: np.ndarray, time_s: np.ndarray, settings: GlanceSettings) -> np.ndarray:
    steps_s = np.diff(time_s)
    if (steps_s < 0).any():
        at = int((steps_s < 0).argmax())
        raise sheet.error(
            rows[at + 1],
            f"time_s goes back from {time_s[at]} to {time_s[at + 1]}. "
            "Sort the rows by time or, if a new recording starts here, name each one in a session column.",
        )
    if not steps_s.any():
        return time_s
    usual_step_s = float(np.quantile(steps_s[steps_s > 0], 0.5, method="lower"))
    if usual_step_s > max(_LONGEST_USUAL_STEP_S, settings.max_gap_s):
        raise UserError(
            f"{sheet.path}: rows are usually {usual_step_s:g} s apart. Give time_s in seconds, not milliseconds. "
            "If it is, and each row holds until the next, raise max_gap_s under [glances] in a --profiles file."
        )
    if usual_step_s > _COARSE_STEP_S and np.mean(steps_s == 0) > 2 / 3:
        raise UserError(f"{sheet.path}: most rows repeat the time_s of the row before. Save it with more decimals.")
    before_gap = np.append(is_gap(steps_s, usual_step_s, settings), True)
    return np.where(before_gap, time_s + usual_step_s, np.roll(time_s, -1))


def _held(values: np.ndarray, time_s: np.ndarray, hold_s: float) -> np.ndarray:
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    return np.where(time_s - time_s[last] <= hold_s, values[last], np.nan)


def _timing_notes(sessions: Sequence[Session]) -> list[str]:
    notes = []
    step_s = max(np.median(session.length_s) for session in sessions)
    if step_s > _COARSE_STEP_S:
        notes.append(f"Rows are about {step_s:.2g} s apart, so shorter glances are missed and lengths are that coarse.")
    gaps_s = np.concatenate([session.time_s[1:] - session.end_s[:-1] for session in sessions])
    if gaps_s.any():
        notes.append(
            f"Gaps between rows count as unknown: {np.count_nonzero(gaps_s):,}, with {gaps_s.sum():,.1f} s in all. "
            "If each row holds until the next, raise max_gap_s under [glances] in a --profiles file."
        )
    return notes
