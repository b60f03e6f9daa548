"""Global batches on the devices. A batch depends on the seed and the step alone, so there is no state to save."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import grain
import jax
import numpy as np

from dpen_jax.core.parallel import core_count
from dpen_jax.data.device_cache import DeviceCache
from dpen_jax.data.examples import Examples
from dpen_jax.data.sample_cache import SampleCache
from dpen_jax.models.preprocessing import Sample

# {"inputs": {...}, "labels": {...}}
Batch = dict[str, dict[str, Any]]
_MAX_THREADS = 16
_SHUFFLE_ROUNDS = 4
# Loaded ahead, in use, or on their way into a cache.
BATCHES_AT_ONCE = 2 * _MAX_THREADS + 8


class Batches:
    """Each process loads only the rows of a batch that its own devices hold."""

    def __init__(
        self, examples: Examples, cache: SampleCache | DeviceCache, size: int, sharding: jax.sharding.Sharding
    ) -> None:
        self._examples, self._cache, self._size, self._sharding = examples, cache, size, sharding
        spans = sharding.addressable_devices_indices_map((size,)).values()
        self._own = sorted({position for span in spans for position in range(size)[span[0]]})  # type: ignore[index]

    def shuffled(self, seed: int, steps: range, session_group: int = 1) -> Iterator[Batch]:
        """The training batches of those steps. Every epoch has a new order, and a batch may span two epochs."""
        epoch, leaders = self._examples.epoch(), math.ceil(self._size / session_group)
        sessions = np.unique([row.session for row in self._examples.rows], return_inverse=True)[1]
        by_session, counts = np.argsort(sessions, kind="stable"), np.bincount(sessions)

        def load(step: int) -> Batch:
            groups = epoch[_shuffled_places(range(step * leaders, (step + 1) * leaders), len(epoch), seed), None]
            random = np.random.default_rng([seed, step])
            groups[groups < 0] = random.choice(self._examples.thinned, (groups < 0).sum())
            session = sessions[groups]
            # The rest of each group are random rows of its leader's session.
            draws = random.integers(counts[session], size=(leaders, session_group - 1))
            groups = np.hstack([groups, by_session[(counts.cumsum() - counts)[session] + draws]])
            return self._load(groups.ravel()[self._own])

        return _prefetched(steps, load)

    def in_order(self) -> Iterator[Batch]:
        """Every example once. The last batch is filled with copies of the last example."""
        last = len(self._examples) - 1
        steps = range(math.ceil(len(self._examples) / self._size))
        return _prefetched(steps, lambda step: self._load([min(step * self._size + i, last) for i in self._own]))

    def _load(self, positions: Sequence[int] | np.ndarray) -> Batch:
        local = {
            "inputs": self._cache.take([self._examples.rows[position].index for position in positions]),
            "labels": {name: np.take(values, positions, axis=0) for name, values in self._examples.labels.items()},
        }
        return jax.make_array_from_process_local_data(self._sharding, local)


def batch_shapes(examples: Examples, blank: Sample, size: int) -> Batch:
    row = {"inputs": blank, "labels": {name: values[0] for name, values in examples.labels.items()}}
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((size, *x.shape), x.dtype), row)


def _shuffled_places(draws: range, length: int, seed: int) -> list[int]:
    """As `MapDataset.shuffle(seed).repeat()`, whose bookkeeping for each row would hold back an accelerator."""
    shuffle = grain.experimental.index_shuffle
    return [shuffle(draw % length, length - 1, (seed + draw // length) % 2**32, _SHUFFLE_ROUNDS) for draw in draws]


def _prefetched(steps: range, load: Callable[[int], Batch]) -> Iterator[Batch]:
    """Threads both decode and copy to the devices, so that several copies are under way at once."""
    threads = min(core_count(), _MAX_THREADS)
    options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=threads + 2)
    yield from grain.MapDataset.range(steps.start, steps.stop).map(load).to_iter_dataset(options)
