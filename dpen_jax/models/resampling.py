"""Bilinear resampling as two small matrix products, which accelerators do far faster than a gather."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Images = Float[Array, "batch height width channels"]


def enlarge(images: Images, size: int) -> Images:
    weights = _weights(pixel_centres(size), images.shape[1]).astype(images.dtype)
    # With the batch last, neither product needs its operand rearranged.
    by_row = jnp.broadcast_to(weights, (images.shape[1], *weights.shape))
    across = jnp.einsum("hxw,hwcb->hxcb", by_row, images.transpose(1, 2, 3, 0))
    return jnp.tensordot(weights, across, axes=1).transpose(3, 0, 1, 2)


def resample(images: Images, ys: Float[Array, "batch rows"], xs: Float[Array, "batch columns"]) -> Images:
    """Each image at its own grid of positions, given as fractions of its size. The edges extend outwards."""
    rows = jnp.einsum("byh,bhwc->bywc", _weights(ys, images.shape[1]).astype(images.dtype), images)
    return jnp.einsum("bxw,bywc->byxc", _weights(xs, images.shape[2]).astype(images.dtype), rows)


def pixel_centres(size: int) -> Array:
    return (jnp.arange(size) + 0.5) / size


def in_pixels(positions: Array, size: int) -> Array:
    return jnp.clip(positions * size - 0.5, 0, size - 1)


def _weights(positions: Array, size: int) -> Array:
    return jnp.maximum(0, 1 - jnp.abs(in_pixels(positions, size)[..., None] - jnp.arange(size)))
