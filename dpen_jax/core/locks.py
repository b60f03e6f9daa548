"""One writer at a time, on a disk or in a bucket. A lock does not outlive a process that is killed."""

import contextlib
import json
import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
import tensorstore

from dpen_jax.core.files import PathLike, is_remote

_log = logging.getLogger(__name__)
_RENEW_EVERY_S = 5.0
_EXPIRY_S = 60.0
_POLL_S = 1.0


class Locked(Exception):
    """A live process holds the lock."""


@contextlib.contextmanager
def locked(path: PathLike, *, wait: bool) -> Iterator[None]:
    """Holds the lock file `path`. If it is taken, waits for it or raises `Locked`."""
    lock = _Lease(os.fspath(path)) if is_remote(path) else _FileLock(Path(path))
    if not lock.try_acquire():
        if not wait:
            raise Locked(path)
        _log.info("Waiting for the process that holds %s.", path)
        while not lock.try_acquire():
            time.sleep(_POLL_S)
    try:
        yield
    finally:
        lock.release()


class _FileLock:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(path, blocking=False)

    def try_acquire(self) -> bool:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()


class _Lease:
    """An object that its holder keeps rewriting. Every write is conditional on the version last read."""

    def __init__(self, url: str) -> None:
        self._url, self._holder = url, uuid.uuid4().hex
        self._store = tensorstore.KvStore.open(url).result()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def try_acquire(self) -> bool:
        """Watches an existing lease until it is renewed, released or out of date."""
        try:
            first = found = self._store.read("").result()
            if _seconds_left(found.value) > 0:
                _log.info("%s is locked. Waiting up to %d s to see if its holder is alive.", self._url, _EXPIRY_S)
            deadline_s = time.monotonic() + _EXPIRY_S
            while _seconds_left(found.value) > 0 and time.monotonic() < deadline_s:
                if found.stamp.generation != first.stamp.generation:
                    return False
                time.sleep(_POLL_S)
                found = self._store.read("").result()
            if not self._write(found.stamp.generation):
                return False
        except ValueError as error:
            raise OSError(str(error).split(" [")[0][:300]) from error
        self._renewer.start()
        return True

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        # A lease that cannot be removed expires.
        with contextlib.suppress(ValueError):
            if generation := self._own_generation():
                self._store.write("", None, if_equal=generation).result()

    def _write(self, generation: bytes) -> bool:
        lease = json.dumps({"holder": self._holder, "renewed_s": time.time()})
        self._store.write("", lease, if_equal=generation).result()
        # The write's own result would call it a failure if the first try's reply was lost.
        return self._own_generation() is not None

    def _own_generation(self) -> bytes | None:
        found = self._store.read("").result()
        return found.stamp.generation if self._holder.encode() in found.value else None

    def _keep_renewing(self) -> None:
        while not self._released.wait(_RENEW_EVERY_S):
            with contextlib.suppress(ValueError):
                generation = self._own_generation()
                if generation is None or not self._write(generation):
                    _log.error("error: another process has taken %s, so this one ends without saving.", self._url)
                    # Unwinding would write to a folder that is now another's.
                    os._exit(1)


def _seconds_left(lease: bytes) -> float:
    return json.loads(lease)["renewed_s"] + _EXPIRY_S - time.time() if lease else 0.0
