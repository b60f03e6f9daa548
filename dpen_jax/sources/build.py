"""A frames table from any supported source."""

import collections
import logging
from collections.abc import Callable
from pathlib import Path

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, check_output
from dpen_jax.core.frames_table import write_frames_table
from dpen_jax.core.name_lists import counted
from dpen_jax.sources.public.columbia import read_columbia
from dpen_jax.sources.public.eve import read_eve
from dpen_jax.sources.public.lbw import read_lbw
from dpen_jax.sources.public.walk import Row
from dpen_jax.sources.public.zone_folders import read_folders, read_lisa

_READERS: dict[str, Callable[[Path], list[Row]]] = {
    "lbw": read_lbw,
    "lisa": read_lisa,
    "eve": read_eve,
    "columbia": read_columbia,
    "folders": read_folders,
}

_log = logging.getLogger(__name__)


def prepare(
    format: str,
    source: PathLike,
    out: PathLike,
    *,
    every: int = 1,
    exclude: PathLike | None = None,
    checked: PathLike | None = None,
    checked_times: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes `out/frames.csv` and returns its path. The table points at the source's media, which are not copied.

    `every` keeps one frame in that many. `exclude`, `checked` and `checked_times` name CSV files for the format
    "recordings", which also writes a report, and raises UserError if a session failed, after writing the others.
    """
    if every < 1:
        raise UserError(f"--every is {every}. Give 1 or more.")
    if format == "recordings":
        from dpen_jax.sources.recordings.study import prepare_recordings

        return prepare_recordings(
            source, out, every=every, exclude=exclude, checked=checked, checked_times=checked_times, overwrite=overwrite
        )
    if format not in _READERS:
        raise UserError(f"--format is {format!r}. Choose from: recordings, {', '.join(_READERS)}.")
    if exclude or checked or checked_times:
        raise UserError("--exclude, --checked and --checked_times are for --format recordings only.")
    if not Path(source).is_dir():
        raise UserError(f"{source} is not a folder. For --format {format}, --source is the unpacked data set.")
    table = Path(out, "frames.csv")
    check_output(table, overwrite=overwrite)
    rows = _thinned(_READERS[format](Path(source).absolute()), every)
    if not rows:
        raise UserError(f"{source} has no usable label. The lines above say what was left out.")
    write_frames_table(table, rows)
    counts = collections.Counter(row.get("zone") or row["split"] for row in rows)
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    _log.info("Wrote %s to %s (%s).", counted(len(rows), "row"), table, parts)
    return table


def _thinned(rows: list[Row], every: int) -> list[Row]:
    seen: collections.Counter[tuple[str, str | None]] = collections.Counter()
    kept = []
    for row in rows:
        group = row["session"], row.get("zone")
        if seen[group] % every == 0:
            kept.append(row)
        seen[group] += 1
    return kept
