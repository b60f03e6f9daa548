"""A whole study: every session aligned and labelled, then the table and the quality report."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, check_output, is_remote, staged
from dpen_jax.core.frames_table import from_simulator, write_frames_table
from dpen_jax.core.identity import fingerprint
from dpen_jax.core.parallel import map_ahead
from dpen_jax.core.progress import progress_bar
from dpen_jax.reports.recordings_page import print_recordings_summary, write_recordings_page
from dpen_jax.sources.recordings.checks import CheckedPoints, CheckedTimes
from dpen_jax.sources.recordings.listing import RecordingSet, read_exclusions, read_recordings
from dpen_jax.sources.recordings.quality import contact_sheet, session_quality
from dpen_jax.sources.recordings.session import Session, label_piece, plan_session

Result = TypeVar("Result")

_OUTPUTS = ("frames.csv", "report.html", "report.json")
# Each holds three whole sound tracks in memory.
_SESSIONS_ALIGNED_AT_ONCE = 4

_log = logging.getLogger(__name__)


def prepare_recordings(
    source: PathLike,
    out: PathLike,
    *,
    every: int = 1,
    exclude: PathLike | None = None,
    checked: PathLike | None = None,
    checked_times: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """See `dpen_jax.sources.build.prepare`. Finished work is kept in `out/work` and reused."""
    recordings = read_recordings(source)
    spans_s = read_exclusions(exclude, recordings) if exclude else {}
    checks: dict[str, CheckedPoints | CheckedTimes] = {}
    if checked:
        checks["checked_points"] = CheckedPoints.read(checked, recordings)
    if checked_times:
        checks["checked_times"] = CheckedTimes.read(checked_times, recordings)
    table, page, report_file = (Path(out, name) for name in _OUTPUTS)
    work = Path(out, "work")
    inputs = [source, exclude, checked, checked_times, *(recording.gaze for recording in recordings)]
    overwrite = overwrite or _stamp(source, table, work).exists()
    for path in (table, page, report_file):
        check_output(path, inputs=inputs, overwrite=overwrite)

    failures: dict[str, str] = {}
    sessions = _plan(recordings, every, work, failures)
    _label(sessions, work, failures)
    sessions = {name: s.without(spans_s.get(name, [])) for name, s in sessions.items() if name not in failures}
    if filled := {name: session for name, session in sessions.items() if len(session.moments)}:
        write_frames_table(table, (row for session in filled.values() for row in _rows(session)))
        with staged(_stamp(source, table, work)) as draft:
            draft.touch()
        report: dict[str, Any] = {"sessions": {name: session_quality(session) for name, session in sessions.items()}}
        report |= {"failures": failures} | {name: check.score(filled) for name, check in checks.items()}
        report["simulated"] = from_simulator(source, (video for each in recordings for video in each.face.chapters))
        with staged(report_file) as draft:
            draft.write_text(json.dumps(report, indent=1), encoding="utf-8")
        write_recordings_page(page, report, dict(zip(filled, map_ahead(contact_sheet, filled.values()), strict=True)))
        print_recordings_summary(report)
        _log.info("Wrote %s. Look through %s before training on it.", table, page)
    if failures:
        rest = f"\nThe other sessions are in {table}; run again to add what you fix." if filled else ""
        raise UserError("\n".join(f"session {name}: {problem}" for name, problem in failures.items()) + rest)
    if not filled:
        raise UserError(f"{exclude} excludes every frame. Shorten its spans.")
    return table


def _stamp(source: PathLike, table: Path, work: Path) -> Path:
    """Exists if the table was made from this list and not edited since. Replacing it then loses nothing."""
    content = table.read_bytes() if table.is_file() else b""
    return work / f"table-{fingerprint([str(Path(source).resolve()), content])}"


def _plan(recordings: Sequence[RecordingSet], every: int, work: Path, failures: dict[str, str]) -> dict[str, Session]:
    def plan(recording: RecordingSet) -> Session | None:
        return _attempt(recording.name, failures, lambda: plan_session(recording, every, work))

    planned = map_ahead(plan, recordings, _SESSIONS_ALIGNED_AT_ONCE)
    bar = progress_bar("Aligning", planned, total=len(recordings), unit="session")
    return {session.recording.name: session for session in bar if session}


def _label(sessions: Mapping[str, Session], work: Path, failures: dict[str, str]) -> None:
    def label(job: tuple[Session, slice]) -> int:
        session, piece = job
        recording, moments = session.recording, session.moments[piece]
        if (labels := _attempt(recording.name, failures, lambda: label_piece(recording, moments, work))) is not None:
            session.labels[piece] = labels
        return len(moments)

    jobs = [(session, piece) for session in sessions.values() for piece in session.pieces()]
    total = sum(len(session.moments) for session in sessions.values())
    with progress_bar("Transferring gaze", total=total, unit="frame", disable=not total) as bar:
        for count in map_ahead(label, jobs):
            bar.update(count)


def _attempt(name: str, failures: dict[str, str], step: Callable[[], Result]) -> Result | None:
    """Whatever goes wrong in one session is recorded, so that the others go on."""
    try:
        return None if name in failures else step()
    except (UserError, OSError) as error:
        failures[name] = str(error)
    except Exception as error:
        _log.exception("Unexpected error in session %s.", name)
        failures[name] = f"unexpected {type(error).__name__}. Please report it, with the lines above."
    return None


def _rows(session: Session) -> Iterator[dict[str, Any]]:
    recording = session.recording
    identity = {"subject": recording.subject, "session": recording.session}
    identity |= {"split": recording.split} if recording.split else {}
    files = {path: path if is_remote(path) else Path(path) for path in recording.videos}
    for moment, label in zip(session.moments, session.labels, strict=True):
        row: dict[str, Any] = dict(identity)
        for video in ("face", "scene", "glasses"):
            source = getattr(recording, video).source(moment[video])
            row |= {video: files[source.path], f"{video}_time_s": source.time_s}
        pixels = np.round([*label["point_px"], *moment["gaze_px"]], 2).tolist()
        row |= zip(("x_px", "y_px", "glasses_x_px", "glasses_y_px"), pixels, strict=True)
        yield row | {"transfer": str(label["verdict"])}
