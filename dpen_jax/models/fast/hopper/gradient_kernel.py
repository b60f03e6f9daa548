"""The Pallas kernel for the gradient of a convolution's weights: products over the batch, summed over the pixels."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array

from dpen_jax.models.fast.hopper.ring import SLOTS, Ring, Scalar, launch, numbered_tile, rows_at, shared
from dpen_jax.models.fast.hopper.schedule import TILE, Schedule


def partial_gradients(schedule: Schedule, shape: tuple[int, int], source: Array, target_gradient: Array) -> Array:
    together, turns_a_step = schedule.steps.shape[2] - 1, source.shape[1] // TILE
    width = (schedule.tasks.shape[2] - 1) // 2

    def weight_gradient(ring: Ring, source: Any, target_gradient: Any, result: Any, right: Any) -> None:
        def load_step(step: Scalar, turn: Scalar) -> Scalar:
            target_row, *source_rows = ring.step_fields(step)

            @pl.loop(0, turns_a_step)
            def _(part: Scalar) -> None:
                slot = ring.acquire(turn + part)
                copies = [(source, row, right.at[slot, pl.ds(i * TILE, TILE)]) for i, row in enumerate(source_rows)]
                copies += [(target_gradient, target_row + half * TILE, ring.left.at[slot, half]) for half in range(2)]
                for matrix, row, destination in copies:
                    plgpu.copy_gmem_to_smem(rows_at(matrix, row, part * TILE), destination, ring.ready.at[slot])

            return turn + turns_a_step

        def compute(half: Scalar) -> None:
            def factors(slot: Scalar) -> tuple[Any, Any]:
                return ring.left.at[slot, half], right.at[
                    slot, pl.ds(half * ((together - width) * TILE), width * TILE)
                ].T

            def compute_task(task: Scalar, length: Scalar, turn: Scalar) -> Scalar:
                tiles = [ring.task_field(task, half * width + index) for index in range(width)]
                end = turn + length * turns_a_step
                for index, product in enumerate(ring.sum_products(factors, width * TILE, turn, end)):
                    ring.store(product, numbered_tile(result, tiles[index]), half, index, transposed=True)
                return end

            ring.over_tasks(compute_task, jnp.int32(0))

        ring.run(lambda _, first, end, turn: jax.lax.fori_loop(first, end, load_step, turn), compute)

    result, right = jax.ShapeDtypeStruct(shape, source.dtype), shared(source.dtype, SLOTS, together * TILE, TILE)
    return launch(weight_gradient, schedule, (source, target_gradient), [result], [right], together)[0]
