"""Bilinear resampling by picking rows, which a CPU does faster than the matrix products of `models.resampling`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from dpen_jax.models.fast.cpu.memory import stored
from dpen_jax.models.layers import Images
from dpen_jax.models.resampling import in_pixels, pixel_centres


def enlarge(images: Images, size: int) -> Images:
    centres = jnp.broadcast_to(pixel_centres(size), (images.shape[0], size))
    return resample(images, centres, centres).astype(images.dtype)


def resample(images: Images, ys: Float[Array, "batch rows"], xs: Float[Array, "batch columns"]) -> Images:
    batch, height, width, channels = images.shape
    by_column = _rows_at(images.reshape(batch, height, -1), ys).swapaxes(1, 2).reshape(batch, width, -1)
    by_row = _rows_at(stored(by_column), xs).reshape(batch, -1, ys.shape[1]).swapaxes(1, 2)
    return stored(by_row).reshape(batch, ys.shape[1], -1, channels)


def _rows_at(rows: Float[Array, "batch rows values"], positions: Float[Array, "batch count"]) -> Array:
    pixels = in_pixels(positions, rows.shape[1])
    pick = jax.vmap(lambda own, indices: own.at[indices].get(mode="promise_in_bounds"))
    before, after = (pick(rows, stored(whole(pixels).astype(int))) for whole in (jnp.floor, jnp.ceil))
    return stored(before + stored(pixels % 1)[..., None] * (after - before))
