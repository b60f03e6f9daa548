"""Decoded samples in the accelerator's own memory, so that the host has nothing to copy after the first epoch."""

import functools
import threading
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from dpen_jax.data.records import Records
from dpen_jax.models.preprocessing import stack_samples

Arrays = dict[str, jax.Array]


class DeviceCache:
    """Keeps all of `rows`, as they are first read."""

    def __init__(self, records: Records, rows: Sequence[int], sharding: jax.sharding.Sharding) -> None:
        self._records, self._sharding = records, sharding
        self._blank = records.preprocessing.blank_sample()
        self._slots = {row: slot for slot, row in enumerate(rows)}
        self._filled = np.zeros(len(rows), bool)
        self._arrays = {
            name: jnp.zeros((len(rows), *x.shape), x.dtype, device=sharding) for name, x in self._blank.items()
        }
        self._lock = threading.Lock()

    def take(self, rows: Sequence[int]) -> Arrays:
        """The rows' samples, stacked. Safe on several threads: a race only decodes a row twice."""
        slots = np.array([self._slots[row] for row in rows], np.int32)
        if (missing := ~self._filled[slots]).any():
            samples = [
                self._records.sample(row) if new else self._blank for row, new in zip(rows, missing, strict=True)
            ]
            stacked = jax.device_put(stack_samples(samples), self._sharding)
            with self._lock:
                self._arrays = _fill(self._arrays, np.where(missing, slots, len(self._filled)), stacked)
                self._filled[slots] = True
        with self._lock:
            return _take(self._arrays, slots)


@functools.partial(jax.jit, donate_argnums=0)
def _fill(arrays: Arrays, slots: jax.Array, samples: Arrays) -> Arrays:
    return {name: array.at[slots].set(samples[name], mode="drop") for name, array in arrays.items()}


@jax.jit
def _take(arrays: Arrays, slots: jax.Array) -> Arrays:
    return {name: array.at[slots].get(mode="promise_in_bounds") for name, array in arrays.items()}
