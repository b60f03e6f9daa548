"""Decodes each record once. JPEG decoding cannot keep up with an accelerator; copying decoded samples can."""

import math
import os
import shutil
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import psutil

from dpen_jax.core import hosts
from dpen_jax.core.config import DataConfig
from dpen_jax.data.device_cache import DeviceCache
from dpen_jax.data.records import Records
from dpen_jax.models.preprocessing import Sample, stack_samples


def choose_cache(
    records: Records,
    rows: Sequence[int],
    config: DataConfig,
    sharding: jax.sharding.Sharding,
    spare_device_bytes: float,
) -> "SampleCache | DeviceCache":
    """The device's memory if all the rows fit there, and the config names no other place."""
    budget = min(spare_device_bytes, math.inf if config.cache_gib is None else config.cache_gib * 2**30)
    if not config.cache_dir and len(rows) * _sample_bytes(records) <= budget:
        return DeviceCache(records, rows, sharding)
    return SampleCache(records, rows, config)


class SampleCache:
    """Keeps as many of `rows` as the budget allows, as they are first read, and decodes the rest at every read."""

    def __init__(self, records: Records, rows: Sequence[int], config: DataConfig) -> None:
        self._records = records
        blanks = records.preprocessing.blank_sample()
        capacity = min(len(rows), int(_budget_bytes(config) // _sample_bytes(records)))
        self._slots = {row: slot for slot, row in enumerate(rows[:capacity])}
        self._filled = np.zeros(capacity, bool)
        self._arrays = {name: _allocate(capacity, blank, config.cache_dir) for name, blank in blanks.items()}

    def take(self, rows: Sequence[int]) -> Sample:
        """The rows' samples, stacked. Safe on several threads: a race only decodes a row twice."""
        slots = np.array([self._slots.get(row, -1) for row in rows])
        if slots.min() >= 0 and self._filled[slots].all():
            return {name: np.take(array, slots, axis=0) for name, array in self._arrays.items()}
        return stack_samples([self._sample(row) for row in rows])

    def _sample(self, row: int) -> Sample:
        slot = self._slots.get(row)
        if slot is None:
            return self._records.sample(row)
        if not self._filled[slot]:
            for name, value in self._records.sample(row).items():
                self._arrays[name][slot] = value
            self._filled[slot] = True
        return {name: array[slot] for name, array in self._arrays.items()}


def _sample_bytes(records: Records) -> int:
    return sum(array.nbytes for array in records.preprocessing.blank_sample().values())


def _budget_bytes(config: DataConfig) -> float:
    if config.cache_dir:
        Path(config.cache_dir).mkdir(parents=True, exist_ok=True)
    if config.cache_gib is not None:
        return config.cache_gib * 2**30
    free = shutil.disk_usage(config.cache_dir).free if config.cache_dir else _free_memory_bytes()
    processes_here = hosts.gather(socket.gethostname()).count(socket.gethostname())
    return free / 2 / processes_here


def _free_memory_bytes() -> int:
    free = psutil.virtual_memory().available
    # In a container or a SLURM job, the limit may be far below what the host has.
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    job_mib = os.environ.get("SLURM_MEM_PER_NODE", "")
    limits = [int(value) * unit for value, unit in ((text, 1), (job_mib, 2**20)) if value.isdigit()]
    return min([free, *filter(None, limits)])


def _allocate(count: int, blank: np.ndarray, folder: str) -> np.ndarray:
    if not folder or not count:
        return np.empty((count, *blank.shape), blank.dtype)
    # The file has no name, so it disappears however the process ends.
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.asarray(np.memmap(file, blank.dtype, "w+", shape=(count, *blank.shape)))
