"""What the product kernels share: one warpgroup copies tiles into a ring of shared memory, and two multiply them.

The two share each right-hand tile, and each has its own left-hand tile and its half of the result.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from dpen_jax.models.fast.hopper.schedule import TILE, Schedule

SLOTS = 4
Scalar = Any


@dataclasses.dataclass
class Ring:
    """One multiprocessor's part of a schedule. A `turn` counts uses of the ring, alike in all three warpgroups."""

    schedule: Any
    worker: Scalar
    left: Any
    staging: Any
    ready: Any
    free: Any

    def run(
        self, load_task: Callable[[Scalar, Scalar, Scalar, Scalar], Scalar], compute: Callable[[Scalar], None]
    ) -> None:
        """`load_task(task, first step, end step, turn)` gives the next turn. `compute(half)` does all tasks."""
        role = jax.lax.axis_index("role")

        @pl.when(role == 2)
        def _() -> None:
            plgpu.set_max_registers(40, action="decrease")

            def load(task: Scalar, length: Scalar, carry: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
                first, turn = carry
                return first + length, load_task(task, first, first + length, turn)

            self.over_tasks(load, (jnp.int32(0), jnp.int32(0)))
            for turn in range(SLOTS):
                self.acquire(turn)

        @pl.when(role < 2)
        def _() -> None:
            plgpu.set_max_registers(232, action="increase")
            for turn in range(SLOTS):
                self.release(turn)
            compute(role)
            plgpu.wait_smem_to_gmem(0)

    def over_tasks(self, body: Callable[[Scalar, Scalar, Any], Any], carry: Any) -> Any:
        """`body(task, steps, carry)` gives the next carry."""

        def one(task: Scalar, state: tuple[Scalar, Any]) -> tuple[Scalar, Any]:
            # Asked for a task ahead, so that nothing waits for it.
            return self.schedule.tasks[self.worker, task + 1, 0], body(task, *state)

        first = self.schedule.tasks[self.worker, 0, 0]
        return jax.lax.fori_loop(0, self.schedule.task_counts[self.worker], one, (first, carry))[1]

    def task_field(self, task: Scalar, field: Scalar) -> Scalar:
        return self.schedule.tasks[self.worker, task, field + 1]

    def step_fields(self, step: Scalar) -> list[Scalar]:
        return [self.schedule.steps[self.worker, step, field] for field in range(self.schedule.steps.shape[2])]

    def acquire(self, turn: Scalar) -> Scalar:
        plgpu.barrier_wait(self.free.at[slot_of(turn)])
        return slot_of(turn)

    def release(self, turn: Scalar) -> None:
        plgpu.barrier_arrive(self.free.at[slot_of(turn)])

    def sit_out(self, first: Scalar, end: Scalar) -> None:
        @pl.loop(first, end)
        def _(turn: Scalar) -> None:
            plgpu.barrier_wait(self.ready.at[slot_of(turn)])
            self.release(turn)

    def sum_products(
        self, factors: Callable[[Scalar], tuple[Any, Any]], columns: int, first: Scalar, end: Scalar
    ) -> list[jax.Array]:
        """Over those turns, in float32, as square tiles. `factors(slot)` gives the two to multiply."""

        def accumulate(total: Any) -> jax.Array:
            @pl.loop(first, end)
            def _(turn: Scalar) -> None:
                plgpu.barrier_wait(self.ready.at[slot_of(turn)])
                plgpu.wgmma(total, *factors(slot_of(turn)))
                # This product runs on while the slot of the one before is handed back.
                plgpu.wgmma_wait(1)
                pl.when(turn > first)(lambda: self.release(turn - 1))

            return total[...]

        total = pl.run_scoped(accumulate, plgpu.ACC((TILE, columns), jnp.float32))
        self.release(end - 1)
        return [total[:, start : start + TILE] for start in range(0, columns, TILE)]

    def store(self, values: jax.Array, destination: Any, half: Scalar, index: int, transposed: bool = False) -> None:
        """The task's `index`-th tile. Two buffers take turns, so one is filled while the other is sent."""
        staging, values = self.staging.at[half, index % 2], values.astype(self.staging.dtype)
        plgpu.wait_smem_to_gmem(min(index, 1), wait_read_only=True)
        if transposed:
            staging.T[...] = plgpu.layout_cast(values, plgpu.Layout.WGMMA_TRANSPOSED)
        else:
            staging[...] = values
        plgpu.commit_smem()
        plgpu.copy_smem_to_gmem(staging, destination)


def launch(
    body: Callable[..., None],
    schedule: Schedule,
    arguments: Sequence[Any],
    results: Sequence[jax.ShapeDtypeStruct],
    scratch: Sequence[Any],
    right_copies: int,
    repeats: int = 1,
) -> Any:
    """Runs `body(ring, *arguments, *results, *scratch)` for each worker, `repeats` times along the axis "repeat"."""

    def kernel(tables: Any, *refs: Any) -> None:
        *others, left, staging, ready, free = refs
        body(Ring(Schedule(*tables), jax.lax.axis_index("worker"), left, staging, ready, free), *others)

    dtype = results[0].dtype
    own_scratch = [
        shared(dtype, SLOTS, 2, TILE, TILE),
        shared(dtype, 2, 2, TILE, TILE),
        plgpu.Barrier(num_arrivals=2 + right_copies, num_barriers=SLOTS),
        plgpu.Barrier(num_arrivals=2, num_barriers=SLOTS),
    ]
    return plgpu.kernel(
        kernel,
        out_type=list(results),
        scratch_types=[*scratch, *own_scratch],
        grid=(repeats, len(schedule.task_counts)),
        grid_names=("repeat", "worker"),
        num_threads=3,
        thread_name="role",
        kernel_name=body.__name__,
        compiler_params=plgpu.CompilerParams(
            lowering_semantics=plgpu.LoweringSemantics.Lane, unsafe_no_auto_barriers=True, reduction_scratch_bytes=0
        ),
    )([jnp.asarray(table) for table in schedule], *arguments)


def shared(dtype: Any, *shape: int) -> Any:
    """Shared memory, laid out for the matrix units."""
    layout = (plgpu.TilingTransform((8, 128 // jnp.dtype(dtype).itemsize)), plgpu.SwizzleTransform(128))
    return plgpu.SMEM(shape, dtype, transforms=layout)


def slot_of(turn: Scalar) -> Scalar:
    return turn & (SLOTS - 1)


def rows_at(matrix: Any, row: Scalar, column: Scalar, columns: int = TILE) -> Any:
    return matrix.at[pl.ds(row, TILE), pl.ds(column, columns)]


def numbered_tile(matrix: Any, number: Scalar) -> Any:
    across = jnp.int32(matrix.shape[1] // TILE)
    return rows_at(matrix, TILE * jax.lax.div(number, across), TILE * jax.lax.rem(number, across))
