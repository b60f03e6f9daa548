"""Renders sessions side by side, and writes the tables that describe them."""

import concurrent.futures
import dataclasses
import json
import logging
import multiprocessing
import shutil
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import threadpoolctl

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, check_output, staged
from dpen_jax.core.frames_table import SIMULATION_FILE, write_frames_table
from dpen_jax.core.name_lists import counted
from dpen_jax.core.parallel import core_count
from dpen_jax.core.progress import progress_bar
from dpen_jax.core.sheets import sheet_writer
from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.head_mesh import ASSETS
from dpen_jax.simulator.recording import CLOCK_COLUMNS, FILES, Recording, SessionRows
from dpen_jax.simulator.renderer import open_context
from dpen_jax.simulator.settings import Session, Settings, plan_sessions

_log = logging.getLogger(__name__)
_RECORDED = ("face", "scene", "glasses", "gaze")
# In each worker: the share of every session that is done, and a flag that asks workers to give up.
_shares_done: Any = None
_stop: Any = None


def simulate(out: PathLike, settings: Settings, *, workers: int | None = None, overwrite: bool = False) -> Path:
    """Renders the drives into the folder `out`, which appears only when complete, and returns its frames table.

    It starts `workers` processes (one a core by default), so call it under `if __name__ == "__main__":`.
    """
    out = Path(out)
    if workers is not None and workers < 1:
        raise UserError(f"--workers is {workers}. Give 1 or more.")
    _check_folder(out, overwrite)
    open_context().release()
    ASSETS.folder()
    sessions = plan_sessions(settings)
    with staged(out.resolve()) as draft:
        draft.mkdir()
        rows = _record_all(sessions, draft, min(workers or core_count(), len(sessions)))
        _write_tables(draft, sessions, rows)
        (draft / SIMULATION_FILE).write_text(json.dumps(dataclasses.asdict(settings), indent=2) + "\n")
    _log.info("Wrote %s of simulated data to %s", counted(sum(len(r.frames) for r in rows), "row"), out / "frames.csv")
    return out / "frames.csv"


def _check_folder(out: Path, overwrite: bool) -> None:
    # Replacing a folder deletes all that is in it.
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not (out / SIMULATION_FILE).exists()):
        raise UserError(f"{out} exists and is not an earlier simulation. Give --out a new or empty folder.")
    check_output(out, overwrite=overwrite)


def _record_all(sessions: Sequence[Session], out: Path, workers: int) -> list[SessionRows]:
    # Forked children would inherit the parent's OpenGL state and threads.
    context = multiprocessing.get_context("spawn")
    shares_done, stop = context.RawArray("d", len(sessions)), context.RawValue("b", 0)
    bar_format = "{l_bar}{bar}| {n:.1f}/{total} sessions [{elapsed}<{remaining}]"
    with (
        concurrent.futures.ProcessPoolExecutor(workers, context, _start_worker, (shares_done, stop)) as pool,
        progress_bar("Rendering", total=len(sessions), bar_format=bar_format) as bar,
    ):
        try:
            jobs = [pool.submit(_record, session, out, index) for index, session in enumerate(sessions)]
            pending = set(jobs)
            while pending:
                finished, pending = concurrent.futures.wait(pending, 0.2, concurrent.futures.FIRST_EXCEPTION)
                for job in finished:
                    job.result()
                bar.update(sum(shares_done) - bar.n)
            return [job.result() for job in jobs]
        finally:
            stop.value = 1
            pool.shutdown(cancel_futures=True)


def _start_worker(shares_done: Any, stop: Any) -> None:
    global _shares_done, _stop
    _shares_done, _stop = shares_done, stop
    # The parent takes Ctrl-C, and raises the flag.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(0)
    threadpoolctl.threadpool_limits(1)


def _record(session: Session, out: Path, index: int) -> SessionRows:
    parent = multiprocessing.parent_process()

    def report_progress(share: float) -> None:
        if parent and not parent.is_alive():
            signal.raise_signal(signal.SIGTERM)
        if _stop.value:
            raise concurrent.futures.CancelledError
        _shares_done[index] = share

    return Recording(session, out, report_progress).record()


def _write_tables(out: Path, sessions: Sequence[Session], rows: Sequence[SessionRows]) -> None:
    settings = sessions[0].settings
    write_frames_table(out / "frames.csv", (row for session in rows for row in session.frames))
    if settings.masks:
        _write_sheet(out / "classes.csv", ("id", "name"), ((kind.value, kind.label) for kind in Kind))
        _join_sheets(out / "boxes.csv", [out / session.name / FILES["boxes"] for session in sessions])
    if settings.raw:
        recordings = ((s.subject, s.name, *(f"{s.name}/{FILES[name]}" for name in _RECORDED)) for s in sessions)
        _write_sheet(out / "recordings.csv", ("subject", "session", *_RECORDED), recordings)
        _write_sheet(out / "clocks.csv", CLOCK_COLUMNS, (row for session in rows for row in session.clocks))


def _write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with sheet_writer(path, columns) as write_row:
        for row in rows:
            write_row(row)


def _join_sheets(path: Path, parts: Sequence[Path]) -> None:
    """Moves sheets with one header into one file. Hours of boxes are too many to hold in memory."""
    parts[0].rename(path)
    with path.open("ab") as joined:
        for part in parts[1:]:
            with part.open("rb") as rows:
                rows.readline()
                shutil.copyfileobj(rows, joined)
            part.unlink()
