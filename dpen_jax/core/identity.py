"""Fingerprints that tell whether files, sessions and tables are the ones seen before."""

import collections
import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from etils import epath

from dpen_jax.core.files import is_remote
from dpen_jax.core.frames_table import FrameRow, FramesTable
from dpen_jax.core.parallel import map_ahead

_REMOTE_REQUESTS_AT_ONCE = 32
_SAMPLED_BYTES = 2**16
_DIGEST_BYTES = 8


def fingerprint(parts: Iterable[object]) -> str:
    digest = hashlib.blake2b(digest_size=_DIGEST_BYTES)
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()


def media_fingerprint(path: str) -> str:
    """Changes whenever the file is replaced or edited. The key for anything cached from it."""
    try:
        if is_remote(path):
            remote = epath.Path(path).stat()
            return fingerprint([path, remote.length, remote.mtime])
        local = Path(path).stat()
    except OSError:
        return fingerprint([path, "missing"])
    # The change time catches an edit that kept the size and restored the modification time.
    return fingerprint([path, local.st_size, local.st_mtime_ns, local.st_ctime_ns])


def table_fingerprint(table: FramesTable) -> str:
    """Changes whenever a row's values or any of the media change."""
    paths = sorted({source.path for row in table.rows for source in (row.face, row.scene) if source})
    values = ((row.subject, row.session, row.face, row.scene, row.point_px, row.zone, row.split) for row in table.rows)
    return fingerprint([fingerprint(values), *_for_each_file(media_fingerprint, paths)])


def rows_fingerprint(table: FramesTable) -> str:
    """Stays the same when the table is saved another way, or moved together with its media."""
    names = {path: Path(path).name for path in {row.face.path for row in table.rows}}
    return fingerprint(
        (row.subject, row.session, names[row.face.path], row.face.time_s, row.point_px, row.zone, row.split)
        for row in table.rows
    )


def content_fingerprint(path: str) -> str | None:
    """Stays the same when the file is copied, moved or renamed. None if it cannot be read."""
    try:
        size = epath.Path(path).stat().length
        with epath.Path(path).open("rb") as file:
            start = file.read(_SAMPLED_BYTES)
            file.seek(max(0, size - _SAMPLED_BYTES))
            return fingerprint([size, start, file.read(_SAMPLED_BYTES)])
    except OSError:
        return None


def session_media(rows: Iterable[FrameRow]) -> dict[str, set[str]]:
    """Each session's face files, by content. Sessions that share one are the same session, whatever their names."""
    paths = collections.defaultdict(set)
    for row in rows:
        paths[row.session].add(row.face.path)
    return {
        session: set(filter(None, _for_each_file(content_fingerprint, list(files)))) for session, files in paths.items()
    }


def _for_each_file(function: Callable[[str], str | None], paths: Sequence[str]) -> Iterable[str | None]:
    """A remote file costs a round trip, so many are asked for at once."""
    remote = any(map(is_remote, paths))
    return map_ahead(function, paths, _REMOTE_REQUESTS_AT_ONCE) if remote else map(function, paths)
