"""Shares a list of tile products evenly among a GPU's multiprocessors. Needs no JAX."""

import heapq
from typing import NamedTuple

import numpy as np

# Kernels are cut into square tiles of this side, and maps into tiles of this many rows.
TILE = 64
# The row, or the number, of a tile that does not exist. It reads as zeros, and no memory is touched.
ABSENT = 1 << 24
# What finishing a task costs, in steps.
_FINISH_COST = 2


class Schedule(NamedTuple):
    """What each multiprocessor does. A task sums the products of its steps."""

    # [workers]
    task_counts: np.ndarray
    # [workers, tasks, fields]: the number of steps, and then the fields that the kernel asks for.
    tasks: np.ndarray
    # [workers, steps, fields]: the steps of a worker's tasks, end to end.
    steps: np.ndarray


def whole_tasks(tasks: np.ndarray, steps: np.ndarray, needed: np.ndarray, workers: int) -> Schedule:
    """The axes are [places, kinds, ...]. Each worker keeps to one kind, and the kinds of a place cost the same."""
    places, kinds = tasks.shape[:2]
    lengths = needed.sum(axis=2)
    loads, teams = [(0, team) for team in range(min(max(workers // kinds, 1), places))], np.empty(places, int)
    for place in np.argsort(-lengths[:, 0], kind="stable").tolist():
        load, teams[place] = loads[0]
        heapq.heapreplace(loads, (load + int(lengths[place, 0]) + _FINISH_COST, loads[0][1]))
    owners = (teams[:, None] * kinds + np.arange(kinds)).ravel()
    # Backwards, since the layers before and after go forwards and the end that was touched last is still in the cache.
    order = np.unravel_index(np.lexsort((-np.arange(owners.size), owners)), (places, kinds))
    return _pack(np.sort(owners), lengths[order], tasks[order], steps[order][needed[order]])


def split_tasks(results: np.ndarray, steps: list[np.ndarray], workers: int, tile_count: int) -> tuple[Schedule, int]:
    """A few long tasks, cut into equal shares. Also gives the number of partial results, `tile_count` tiles apart."""
    ends = np.cumsum([len(own) for own in steps])
    worker_of_step = np.arange(ends[-1]) * min(workers, ends[-1]) // ends[-1]
    shares = [np.unique(own, return_counts=True) for own in np.split(worker_of_step, ends[:-1])]
    partials = max(len(owners) for owners, _ in shares)
    pieces = []
    for tiles, own, (owners, counts) in zip(results, steps, shares, strict=True):
        # Dealt like cards, so that all workers sweep the map together and share what is in the cache.
        turns = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
        dealt = np.repeat(np.arange(len(counts)), counts)[np.argsort(turns, kind="stable")]
        for index in range(partials):
            hand = own[dealt == index] if index < len(counts) else np.full_like(own[:1], ABSENT)
            pieces.append((owners[index % len(owners)], tiles + index * tile_count, hand))
    owners, fields, hands = zip(*sorted(pieces, key=lambda piece: piece[0]), strict=True)
    lengths = np.array([len(hand) for hand in hands])
    return _pack(np.array(owners), lengths, np.array(fields), np.concatenate(hands)), partials


def _pack(owners: np.ndarray, lengths: np.ndarray, tasks: np.ndarray, steps: np.ndarray) -> Schedule:
    """`owners` ascends."""

    def by_worker(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        # One row to spare, for the kernel reads ahead.
        table = np.zeros((len(counts), counts.max() + 1, rows.shape[1]), np.int32)
        table[np.arange(table.shape[1]) < counts[:, None]] = rows
        return table

    task_counts, step_counts = np.bincount(owners), np.bincount(owners, lengths).astype(int)
    tasks = by_worker(np.column_stack([lengths, tasks]), task_counts)
    return Schedule(task_counts.astype(np.int32), tasks, by_worker(steps, step_counts))
