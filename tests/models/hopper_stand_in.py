"""What the Pallas kernels compute, in plain JAX and at any precision."""

import jax.numpy as jnp
import numpy as np

from dpen_jax.models.fast.hopper.schedule import TILE
from dpen_jax.models.layers import full_precision


def listed(schedule):
    """Every task's worker and fields, and every step's task and fields."""
    exists = np.arange(schedule.tasks.shape[1]) < schedule.task_counts[:, None]
    tasks, lengths = schedule.tasks[exists], (schedule.tasks[..., 0] * exists).sum(axis=1)
    assert tasks[:, 0].min() > 0, "the kernel cannot do a task with no steps"
    steps = schedule.steps[np.arange(schedule.steps.shape[1]) < lengths[:, None]]
    return np.nonzero(exists)[0], tasks[:, 1:], np.repeat(np.arange(len(tasks)), tasks[:, 0]), steps


def rows_from(matrix, starts):
    return matrix.at[starts[..., None] + np.arange(TILE)].get(mode="fill", fill_value=0)


def convolve_matrices(schedule, rows, backwards, finish, columns, kernel, source, addend, maps, vectors):
    workers, tasks, task_of_step, steps = listed(schedule)
    tiles = kernel.reshape(-1, TILE, kernel.shape[1] // TILE, TILE).swapaxes(1, 2).reshape(-1, TILE, TILE)
    left = tiles.at[steps[:, 1:]].get(mode="fill", fill_value=0)
    right = full_precision(rows_from(source, steps[:, 0]))
    starts, ends = (np.searchsorted(task_of_step, task_of_step, side) for side in ("left", "right"))
    idle, step = tasks[task_of_step, 3:], np.arange(len(steps))
    left *= np.column_stack([step < ends - idle[:, 0], step >= starts + idle[:, 1]])[..., None, None]
    products = jnp.einsum("shmk,skb->shmb" if backwards else "shkm,skb->shmb", left, right)
    totals = jnp.zeros((len(tasks), *products.shape[1:]), products.dtype).at[task_of_step].add(products)
    totals += 0 if addend is None else rows_from(addend, tasks[:, 1:3])
    halves = tasks[:, :1] + np.array([0, TILE])
    # The kernel reads the vectors once, for its first task.
    first = (schedule.tasks[workers, 0, 1:2] + np.array([0, TILE]))[..., None] + np.arange(TILE)
    by_row = [vector[first % len(vector)][..., None] for vector in vectors]
    values, summands = finish(totals, [rows_from(matrix, halves) for matrix in maps], by_row)
    target = (
        jnp.full((rows, source.shape[1]), jnp.nan, values.dtype).at[halves[..., None] + np.arange(TILE)].set(values)
    )
    sums = jnp.zeros((len(summands), 1, len(schedule.tasks), 2 * TILE), values.dtype)
    for index, summand in enumerate(summands):
        sums = sums.at[index, 0, workers].add(summand.sum(axis=3).reshape(len(tasks), -1))
    return target.astype(source.dtype), sums


def partial_gradients(schedule, shape, source, target_gradient):
    _, tasks, task_of_step, steps = listed(schedule)
    halves = full_precision(rows_from(target_gradient, steps[:, :1] + np.array([0, TILE])))
    width = tasks.shape[1] // 2
    sources = np.stack([steps[:, 1 : 1 + width], steps[:, -width:]], axis=1)
    products = jnp.einsum("shob,shtib->shtio", halves, rows_from(source, sources))
    totals = jnp.zeros((len(tasks), *products.shape[1:]), products.dtype).at[task_of_step].add(products)
    tiles = jnp.full((shape[0] * shape[1] // TILE**2, TILE, TILE), jnp.nan, totals.dtype)
    tiles = tiles.at[tasks.ravel()].set(totals.reshape(-1, TILE, TILE), mode="drop")
    return tiles.reshape(shape[0] // TILE, -1, TILE, TILE).swapaxes(1, 2).reshape(shape).astype(source.dtype)
