"""Room for large arrays on this host: its memory, or a mapped file in `folder` if one is named."""

import contextlib
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from dpen_jax.core import hosts
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import is_remote

# Of cgroups 2 and 1.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes(folder: str) -> float:
    """This process's share. In a cluster, every process must call it."""
    if is_remote(folder):
        raise UserError(f"data.cache_dir is {folder}, but a file can be mapped only from a local disk.")
    if folder:
        with _explaining_failure(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free if folder else _free_memory_bytes()
    return free / hosts.gather(socket.gethostname()).count(socket.gethostname())


def allocate(count: int, blank: np.ndarray, folder: str) -> np.ndarray:
    """Room for `count` arrays like `blank`."""
    if not folder or not count:
        return np.empty((count, *blank.shape), blank.dtype)
    # The file has no name, so it disappears however the process ends.
    with _explaining_failure(folder), tempfile.TemporaryFile(dir=folder) as file:
        # Writing to a sparse mapping on a disk that has since filled would kill the process.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, count * blank.nbytes)
        return np.asarray(np.memmap(file, blank.dtype, "r+", shape=(count, *blank.shape)))


def _free_memory_bytes() -> int:
    def slurm(name: str) -> int:
        return int(os.environ.get(f"SLURM_{name}") or 0)

    # In a container or a SLURM job, the limit may be far below what the host has.
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    job_mib = slurm("MEM_PER_NODE") or slurm("MEM_PER_CPU") * slurm("CPUS_ON_NODE")
    limits = [*(int(text) for text in texts if text.isdigit()), job_mib * 2**20]
    return min([psutil.virtual_memory().available, *filter(None, limits)])


@contextlib.contextmanager
def _explaining_failure(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot keep samples in {folder}: {error.strerror}. Give another data.cache_dir, or none."
        ) from error
