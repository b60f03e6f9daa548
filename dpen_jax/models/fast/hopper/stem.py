"""ResNet's first convolution on the Pallas kernels, and its pooling."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

from dpen_jax.models.fast.hopper.fused import Convolved, through_sums, with_sums
from dpen_jax.models.fast.hopper.products import Gpus, Map, convolve, kernel_gradient
from dpen_jax.models.fast.hopper.schedule import TILE
from dpen_jax.models.fast.hopper.tiling import Tiling
from dpen_jax.models.fast.max_pool import max_pool
from dpen_jax.models.fast.stem import taps_inside
from dpen_jax.models.layers import Images


def pooled_stem(gpus: Gpus, pictures: Sequence[Images], constants: Array | None, kernel: Array) -> Convolved:
    """The pooled map, with the sums of the whole one. The pictures get no gradient."""
    # Left free, XLA would transpose the pictures while it joins them, which is slower.
    x = jnp.concatenate([with_layout_constraint(p.transpose(1, 2, 3, 0), Layout((0, 1, 2, 3))) for p in pictures], 2)
    height, width, channels, batch = x.shape
    planes, pixels = None, None
    if constants is not None:
        # Pixels whose taps are all inside the image, or equally far outside, share one value.
        (rows, ys), (columns, xs) = (np.unique(taps_inside(n), axis=0, return_inverse=True) for n in (height, width))
        table = jnp.einsum("hi,wj,ijeo->hwoe", rows.astype(np.float32), columns, kernel[:, :, channels:])
        planes = table.astype(x.dtype) @ constants.astype(x.dtype).T
        pixels = tuple((ys[:, None] * len(columns) + xs).ravel().tolist())
    # Four pixels of a row count as one, which gives two of the result. Its rows must be a multiple of 8.
    spare = (0, channels % 2)
    x = jnp.pad(x, ((0, 0), (3, 5), spare, (0, 0))).reshape(height, width // 4 + 2, -1, batch)
    pair = [jnp.pad(kernel[:, :, :channels], ((0, 0), (left, 2 - left), spare, (0, 0))) for left in (0, 2)]
    kernel = jnp.concatenate(pair, axis=3).reshape(7, 1, -1, 2 * TILE)
    kernel = jnp.pad(kernel, ((0, 0), (0, 0), (0, -kernel.shape[2] % TILE), (0, 0)))
    tiling = Tiling(x.shape[:3], (height // 2, width // 4, 2 * TILE), kernel.shape, (2, 1), (3, 0))
    y = _convolve_pictures(gpus, tiling, pixels, x, kernel, planes)
    pooled = max_pool(y.map.reshape(1, height // 2, width // 2, -1), (1, 1)).reshape(height // 4, -1, TILE, batch)
    return Convolved(pooled, *(pair.reshape(2, TILE).sum(axis=0) for pair in (y.total, y.squares)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _convolve_pictures(gpus: Gpus, tiling: Tiling, pixels: Any, x: Map, kernel: Array, planes: Map | None) -> Convolved:
    return _forward(gpus, tiling, pixels, x, kernel, planes)[0]


def _forward(gpus: Gpus, tiling: Tiling, pixels: Any, x: Map, kernel: Array, planes: Map | None) -> Any:
    y, sums = convolve(gpus, tiling, with_sums, x, kernel, planes, pixels)
    return Convolved(y, *sums), (x, planes, y)


def _backward(gpus: Gpus, tiling: Tiling, pixels: Any, saved: Any, gradients: Convolved) -> Any:
    x, planes, y = saved
    gradient = through_sums(y, gradients)
    if planes is not None:
        chosen = jax.nn.one_hot(np.array(pixels), planes.shape[0] * planes.shape[1], dtype=y.dtype, axis=0)
        planes = jnp.tensordot(chosen, gradient.reshape(-1, *planes.shape[2:]), axes=1).reshape(planes.shape)
    return None, kernel_gradient(gpus, tiling, x, gradient), planes


_convolve_pictures.defvjp(_forward, _backward)
