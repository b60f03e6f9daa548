"""Finds a data set's files wherever its archive was unpacked."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]

_log = logging.getLogger(__name__)


def folders_with_files(source: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `source` once, with its files' names, in natural order. Follows links; skips hidden files."""
    seen = set()
    for folder, folders, files in os.walk(source, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = _visible(folders)
        yield Path(folder), _visible(files)


def log_left_out(counts: Mapping[str, int]) -> None:
    for reason, count in counts.items():
        _log.warning("Left out %s: %s.", f"{count:,}", reason)


def _visible(names: list[str]) -> list[str]:
    # Frame 2 sorts before frame 10, because splits by time take stills in the table's order.
    visible = (name for name in names if not name.startswith(".") and name != "__MACOSX")
    return sorted(visible, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
