"""A convolution and its kernel's gradient, run by the kernel on each device's part of the batch."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float

from dpen_jax.models.fast.hopper.convolution_kernel import COLUMNS, Finish, convolve_matrices
from dpen_jax.models.fast.hopper.gradient_kernel import partial_gradients
from dpen_jax.models.fast.hopper.schedule import TILE
from dpen_jax.models.fast.hopper.tiling import Tiling, convolution_schedule, kernel_gradient_schedule
from dpen_jax.models.layers import full_precision

Map = Float[Array, "height width channels batch"]


@dataclasses.dataclass(frozen=True)
class Gpus:
    multiprocessors: int
    mesh: Mesh | None = None

    @property
    def count(self) -> int:
        return self.mesh.size if self.mesh else 1

    def on_each(self, function: Callable[..., Any], ins: Sequence[int | None], outs: Sequence[int]) -> Any:
        """`ins` and `outs` name the axis along which each argument and result is spread over the devices."""
        if self.mesh is None or self.mesh.size == 1:
            return function
        names = self.mesh.axis_names
        in_specs, out_specs = (
            tuple(PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, names) for axis in axes)
            for axes in (ins, outs)
        )
        return jax.shard_map(function, mesh=self.mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False)


# Compiled apart, so that layers of one shape are traced and lowered once.
@functools.partial(jax.jit, static_argnames=("gpus", "tiling", "finish", "addend_pixels"))
def convolve(
    gpus: Gpus,
    tiling: Tiling,
    finish: Finish,
    source: Map,
    kernel: Array,
    addend: Map | None = None,
    addend_pixels: tuple[int, ...] | None = None,
    maps: Sequence[Map] = (),
    vectors: Sequence[Array] = (),
) -> tuple[Map, list[Array]]:
    """What `finish` makes of the convolution plus the addend, and each of its sums by channel."""
    batch = source.shape[3] // gpus.count
    # A small map has too few tasks to go round, unless they are narrower.
    few = math.prod(tiling.target) // (2 * TILE) * batch < gpus.multiprocessors * COLUMNS
    columns = math.gcd(batch, COLUMNS // 2 if few else COLUMNS)
    schedule = convolution_schedule(tiling, gpus.multiprocessors * columns // min(batch, COLUMNS), addend_pixels)
    run = functools.partial(convolve_matrices, schedule, math.prod(tiling.target), tiling.backwards, finish, columns)
    matrices = jax.tree.map(_matrix, (kernel.astype(source.dtype), source, addend, maps))
    target, sums = gpus.on_each(run, (None, 1, 1, 1, None), (1, 1))(*matrices, vectors)
    sums = sums.reshape(len(sums), math.prod(sums.shape[1:]) // tiling.target[2], tiling.target[2]).sum(axis=1)
    return target.reshape(*tiling.target, -1), list(sums)


@functools.partial(jax.jit, static_argnames=("gpus", "tiling"))
def kernel_gradient(gpus: Gpus, tiling: Tiling, source: Map, target_gradient: Map) -> Array:
    schedule, partials = kernel_gradient_schedule(tiling, gpus.multiprocessors)
    shape = (partials * math.prod(tiling.kernel[:3]), tiling.kernel[3])
    run = gpus.on_each(lambda *maps: (partial_gradients(schedule, shape, *maps),), (1, 1), (0,))
    (parts,) = run(_matrix(source), _matrix(target_gradient))
    return full_precision(parts).reshape(-1, *tiling.kernel).sum(axis=0)


def _matrix(x: Array) -> Array:
    return x.reshape(-1, x.shape[3])
