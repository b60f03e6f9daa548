"""Writing to a folder that may be local or in a gs:// bucket."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fsspec.config
from etils import epath

from dpen_jax.core.files import PathLike, is_remote, staged

_COPIED_BYTES = 2**24


def configure_bucket_client() -> None:
    """Call before the first use of a gs:// path."""
    # If TensorFlow is installed, epath would import it to reach the bucket.
    os.environ.setdefault("EPATH_USE_TF", "0")
    os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
    # Cached listings would hide what other hosts, and Orbax's own client, have written since.
    fsspec.config.conf.setdefault("gs", {})["use_listings_cache"] = False


def absolute(path: PathLike) -> epath.Path:
    """epath's own `resolve` takes a gs:// path for a relative one."""
    return epath.Path(path if is_remote(path) else Path(path).resolve())


@contextlib.contextmanager
def staged_anywhere(path: PathLike) -> Iterator[Path]:
    """`staged` for a path that may be remote: the draft is then local, and is uploaded if the block succeeds."""
    if not is_remote(path):
        with staged(path) as draft:
            yield draft
        return
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, epath.Path(path).name)
        yield draft
        upload(draft, path)


def upload(source: Path, destination: PathLike) -> None:
    """Copies a local file or folder."""
    if source.is_dir():
        for child in source.iterdir():
            upload(child, epath.Path(destination, child.name))
        return
    with source.open("rb") as local, epath.Path(destination).open("wb") as remote:
        shutil.copyfileobj(local, remote, _COPIED_BYTES)  # type: ignore[misc]
