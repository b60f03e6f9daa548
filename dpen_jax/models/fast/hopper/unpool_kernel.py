"""The Pallas kernel that sends the stem's gradient back through its pooling and its sums, in one pass.

XLA works on each pixel alone, and so reads and tests each window four times over.
"""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array

# Sixteen bytes for each thread of a warpgroup.
_VALUES = 1024


def unpool(gradient: Array, winner: Array, source: Array, shift: Array, slope: Array) -> Array:
    """The gradient of each window at its winner, plus `shift + slope * source`. Maps are [height, width, values]."""
    height, width, values = gradient.shape
    layout = plgpu.Layout.WG_STRIDED((_VALUES,), vec_size=8)

    def unpooling(gradient: Any, winner: Any, source: Any, shift: Any, slope: Any, result: Any) -> None:
        own, y, x = (pl.ds(jax.lax.axis_index("part") * _VALUES, _VALUES), *map(jax.lax.axis_index, "yx"))

        def load(array: Any, *place: Any, dtype: Any = jnp.float32) -> Array:
            return plgpu.load(array.at[*place, own], layout=layout, optimized=False).astype(dtype)

        corners = list(itertools.product(range(2), repeat=2))
        windows = {}
        for down, right in corners:
            place = jnp.minimum(y + down, height - 1), jnp.minimum(x + right, width - 1)
            exists = ((y + down < height) & (x + right < width)).astype(jnp.int32)
            # A window beyond the edge gets a winner that no pixel is.
            windows[down, right] = load(gradient, *place), load(winner, *place, dtype=jnp.int32) + 9 * (1 - exists)
        shifts, slopes = load(shift), load(slope)
        totals = {(i, j): shifts + slopes * load(source, 2 * y + i, 2 * x + j) for i, j in corners}
        for (i, j), total in totals.items():
            for down, right in itertools.product(range(i + 1), range(j + 1)):
                sent, tap = windows[down, right]
                total += jnp.where(tap == 3 * (1 + i - 2 * down) + 1 + j - 2 * right, sent, 0)
            result[2 * y + i, 2 * x + j, own] = total.astype(result.dtype)

    return plgpu.kernel(
        unpooling,
        out_type=jax.ShapeDtypeStruct(source.shape, source.dtype),
        grid=(height, width, values // _VALUES),
        grid_names=("y", "x", "part"),
        compiler_params=plgpu.CompilerParams(
            lowering_semantics=plgpu.LoweringSemantics.Lane, unsafe_no_auto_barriers=True, reduction_scratch_bytes=0
        ),
    )(gradient, winner, source, shift, slope)
