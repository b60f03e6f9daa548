"""Outputs that are never half-written and never replace something by accident."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import platformdirs

from dpen_jax.core.errors import UserError

PathLike = str | os.PathLike[str]


def cache_dir() -> Path:
    """Where downloads, records and compiled programs are kept; DPEN_JAX_CACHE moves it."""
    return Path(os.environ.get("DPEN_JAX_CACHE") or platformdirs.user_cache_dir("dpen_jax"))


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def check_output(path: PathLike, *, inputs: Iterable[PathLike | None] = (), overwrite: bool = False) -> None:
    """Refuses, before any work is done, an output that is an input, exists already or cannot be written."""
    path = Path(path)
    # Path has made "gs://" into "gs:/", which would pass for a local folder.
    if path.parts[:1] == ("gs:",):
        raise UserError(f"cannot write {path.name} to a bucket. Give a local output path, and copy the result.")
    if path.exists():
        if any(source and Path(source).exists() and path.samefile(source) for source in inputs):
            raise UserError(f"{path} is also an input. Choose another output path.")
        if not overwrite and not (path.is_dir() and not any(path.iterdir())):
            raise UserError(f"{path} already exists. Choose another output path, or pass --overwrite.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another output path.") from error


@contextlib.contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yields a path to write a file or folder at; it becomes `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.partial-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        try:
            yield draft
        except OSError as error:
            # A full disk's error names no file.
            if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                error.filename = str(path)
            raise
        if draft.is_dir() and path.is_dir():
            # A rename cannot replace a folder that has files in it.
            shutil.move(path, Path(folder, f"{path.name}.replaced"))
        draft.replace(path)
