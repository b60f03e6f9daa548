"""The Pallas kernel that convolves, and finishes each result while it is still in registers."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array

from dpen_jax.models.fast.hopper.ring import SLOTS, Ring, Scalar, launch, numbered_tile, rows_at, shared, slot_of
from dpen_jax.models.fast.hopper.schedule import TILE, Schedule

# The most of the batch in one task.
COLUMNS = 256

# `finish(product, maps, vectors)` gives the result, and values that are to be summed by channel.
Finish = Callable[[Array, Sequence[Array], Sequence[Array]], tuple[Array, Sequence[Array]]]


def convolve_matrices(
    schedule: Schedule,
    rows: int,
    backwards: bool,
    finish: Finish,
    columns: int,
    kernel: Array,
    source: Array,
    addend: Array | None,
    maps: Sequence[Array],
    vectors: Sequence[Array],
) -> tuple[Array, Array]:
    """The target, and each sum with two tiles' rows for each worker. The addend and the maps may be three in all."""
    batch, dtype, has_addend = source.shape[1], source.dtype, addend is not None
    sum_count = len(jax.eval_shape(finish, 0.0, [0.0] * len(maps), [0.0] * len(vectors))[1])
    operand_count, chunks = has_addend + len(maps), columns // TILE
    has_idle_steps = schedule.tasks[..., 4:].any()

    def convolution(ring: Ring, kernel: Any, source: Any, operands: Any, vectors: Any, target: Any, *refs: Any) -> None:
        sums, (right, operand_ring), operands_ready = refs
        repeat = jax.lax.axis_index("repeat")

        def operand_tile(slot: Scalar, index: int, half: Scalar) -> Any:
            return operand_ring.at[slot, 2 * index + half] if index < 2 else ring.left.at[slot, half]

        def load_step(step: Scalar, turn: Scalar) -> Scalar:
            row, *tiles = ring.step_fields(step)
            slot = ring.acquire(turn)
            ready = ring.ready.at[slot]
            plgpu.copy_gmem_to_smem(rows_at(source, row, repeat * columns, columns), right.at[slot, 0], ready)
            for half, tile in enumerate(tiles):
                plgpu.copy_gmem_to_smem(numbered_tile(kernel, tile), ring.left.at[slot, half], ready)
            return turn + 1

        def load_task(task: Scalar, first: Scalar, end: Scalar, turn: Scalar) -> Scalar:
            row, *addend_rows = (ring.task_field(task, field) for field in range(3))
            turn = jax.lax.fori_loop(first, end, load_step, turn)

            def load_operands(chunk: Scalar, turn: Scalar) -> Scalar:
                """What `finish` needs passes through the ring too, a column of tiles at each turn."""
                slot, column = ring.acquire(turn), repeat * columns + chunk * TILE
                for index, operand in enumerate(operands):
                    for half, start in enumerate(addend_rows if has_addend and not index else (row, row + TILE)):
                        tile = rows_at(operand, start, column)
                        plgpu.copy_gmem_to_smem(tile, operand_tile(slot, index, half), operands_ready.at[slot])
                return turn + 1

            return jax.lax.fori_loop(0, chunks, load_operands, turn) if operands else turn

        def compute(half: Scalar) -> None:
            by_row = [_by_row(vector, ring.task_field(0, 0) + half * TILE) for vector in vectors]

            def factors(slot: Scalar) -> tuple[Any, Any]:
                left = ring.left.at[slot, half]
                return left if backwards else left.T, right.at[slot, 0]

            def compute_task(task: Scalar, length: Scalar, carry: Any) -> Any:
                (turn, totals), row = carry, ring.task_field(task, 0) + half * TILE
                first, end = turn, turn + length
                if has_idle_steps:
                    idle = ring.task_field(task, 3 + half)
                    first, end = first + idle * half, end - idle * (1 - half)
                    ring.sit_out(turn, first)
                products = ring.sum_products(factors, columns, first, end)
                turn += length
                if has_idle_steps:
                    ring.sit_out(end, turn)
                for chunk, product in enumerate(products):
                    if operands:
                        plgpu.barrier_wait(operands_ready.at[slot_of(turn)])
                    tiles = [
                        operand_tile(slot_of(turn), i, half)[...].astype(jnp.float32) for i in range(operand_count)
                    ]
                    values, summands = finish(product + tiles.pop(0) if has_addend else product, tiles, by_row)
                    totals = [total + summand.sum(axis=1) for total, summand in zip(totals, summands, strict=True)]
                    ring.store(values, rows_at(target, row, repeat * columns + chunk * TILE), half, chunk)
                    if operands:
                        ring.release(turn)
                        turn += 1
                return turn, totals

            zeros = plgpu.layout_cast(jnp.zeros(TILE, jnp.float32), plgpu.Layout.WGMMA.reduce(1))
            _, totals = ring.over_tasks(compute_task, (jnp.int32(0), [zeros] * sum_count))
            for index, total in enumerate(totals):
                sums[index, repeat, ring.worker, pl.ds(half * TILE, TILE)] = total

        ring.run(load_task, compute)

    sums_shape = (max(sum_count, 1), batch // columns, len(schedule.task_counts), 2 * TILE)
    # A slot has room for the widest right-hand tile. At other turns, the same room holds four operand tiles.
    views = shared(dtype, SLOTS, COLUMNS // columns, TILE, columns), shared(dtype, SLOTS, 4, TILE, TILE)
    target, sums = launch(
        convolution,
        schedule,
        (kernel, source, [addend] * has_addend + list(maps), list(vectors)),
        (jax.ShapeDtypeStruct((rows, batch), dtype), jax.ShapeDtypeStruct(sums_shape, jnp.float32)),
        (plgpu.RefUnion(*views), plgpu.Barrier(num_arrivals=max(2 * operand_count, 1), num_barriers=SLOTS)),
        right_copies=1,
        repeats=batch // columns,
    )
    return target, sums[:sum_count]


def _by_row(vector: Any, row: Scalar) -> Array:
    """A tile that holds, along each of its rows, the vector's value for that row's channel."""
    own = vector.at[pl.ds(jax.lax.rem(row, jnp.int32(vector.shape[0])), TILE)]
    values = plgpu.load(own, layout=plgpu.Layout.WGMMA.reduce(1), optimized=False)
    return plgpu.layout_cast(jax.lax.broadcast_in_dim(values, (TILE, TILE), [0]), plgpu.Layout.WGMMA)
