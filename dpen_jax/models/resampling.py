"""Bilinear resampling as two small matrix products, which accelerators do far faster than a gather."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from dpen_jax.models.layers import Images


def enlarge(images: Images, size: int) -> Images:
    if images.shape[1] == size:
        return images
    centres = (jnp.arange(size) + 0.5) / size
    weights = _weights(centres, images.shape[1]).astype(images.dtype)
    return jnp.einsum("yh,xw,bhwc->byxc", weights, weights, images)


def resample(images: Images, ys: Float[Array, "batch rows"], xs: Float[Array, "batch columns"]) -> Images:
    """Each image at its own grid of positions, given as fractions of its size. The edges extend outwards."""
    rows = jnp.einsum("byh,bhwc->bywc", _weights(ys, images.shape[1]).astype(images.dtype), images)
    return jnp.einsum("bxw,bywc->byxc", _weights(xs, images.shape[2]).astype(images.dtype), rows)


def _weights(positions: Array, size: int) -> Array:
    pixels = jnp.clip(positions * size - 0.5, 0, size - 1)
    return jnp.maximum(0, 1 - jnp.abs(pixels[..., None] - jnp.arange(size)))
