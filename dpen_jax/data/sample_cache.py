"""Decodes each record once. JPEG decoding cannot keep up with an accelerator; copying decoded samples can."""

import logging
import math
from collections.abc import Sequence

import jax
import numpy as np

from dpen_jax.core.config import DataConfig
from dpen_jax.data.device_cache import DeviceCache
from dpen_jax.data.host_storage import allocate, free_bytes
from dpen_jax.data.records import Records
from dpen_jax.models.preprocessing import Sample, stack_samples

_log = logging.getLogger(__name__)
# Of the free memory or disk: by default, and whatever budget is given.
_USUAL_SHARE, _LARGEST_SHARE = 0.5, 0.9


def choose_caches(
    records: Records,
    training: Sequence[int],
    validation: Sequence[int],
    config: DataConfig,
    sharding: jax.sharding.Sharding,
    spare_device_bytes: float,
) -> tuple["SampleCache | DeviceCache", "SampleCache"]:
    """For the training rows and the validation rows. The first is the device's memory, if they all fit there."""
    sample_bytes = sum(array.nbytes for array in records.preprocessing.blank_sample().values())
    budget = math.inf if config.cache_gib is None else config.cache_gib * 2**30
    on_device = not config.cache_dir and len(training) * sample_bytes <= min(spare_device_bytes, budget)
    if on_device:
        budget -= len(training) * sample_bytes
    budget = min(budget, free_bytes(config.cache_dir) * (_USUAL_SHARE if config.cache_gib is None else _LARGEST_SHARE))
    kept = [*(() if on_device else training), *validation][: int(budget // sample_bytes)]
    on_host = SampleCache(records, kept, config.cache_dir)

    count = len(training) if on_device else min(len(kept), len(training))
    place = "the device's memory" if on_device else config.cache_dir or "host memory"
    rest = "; the rest are decoded at every read" if count < len(training) else ""
    _log.info("Keeping %d training samples (%.1f GiB) in %s%s.", count, count * sample_bytes / 2**30, place, rest)
    return DeviceCache(records, training, sharding) if on_device else on_host, on_host


class SampleCache:
    """Keeps `rows` as they are first read, in a mapped file if a `folder` is named. Others are decoded at each read."""

    def __init__(self, records: Records, rows: Sequence[int], folder: str) -> None:
        self._records = records
        self._slots = {row: slot for slot, row in enumerate(rows)}
        self._filled = np.zeros(len(rows), bool)
        blanks = records.preprocessing.blank_sample()
        self._arrays = {name: allocate(len(rows), blank, folder) for name, blank in blanks.items()}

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
