"""Convolutions that also take the sums that batch normalisation needs, forwards and backwards.

Normalisation is split in three: the sums, arithmetic on vectors that JAX differentiates by itself, and one scale and
shift for each channel. The last is applied, with the shortcut and the ReLU, on the way into the next convolution.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dpen_jax.models.fast.hopper.products import Gpus, Map, convolve, kernel_gradient
from dpen_jax.models.fast.hopper.tiling import Tiling
from dpen_jax.models.layers import full_precision


class Pending(NamedTuple):
    """A map that is yet to be computed: the ReLU of `shift` plus each of `maps` times its scale, if it has one."""

    maps: tuple[Map, ...]
    scales: tuple[Array, ...]
    shift: Array

    def compute(self) -> Map:
        vectors = [vector[:, None] for vector in (self.shift, *self.scales)]
        return jnp.maximum(_before_relu(self.maps, vectors), 0).astype(self.maps[0].dtype)


class Convolved(NamedTuple):
    """A map, and each channel's sum and sum of squares."""

    map: Map
    total: Array
    squares: Array


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def convolve_map(gpus: Gpus, tiling: Tiling, source: Map, kernel: Array) -> Convolved:
    target, sums = convolve(gpus, tiling, with_sums, source, kernel)
    return Convolved(target, *sums)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def convolve_pending(
    gpus: Gpus, tiling: Tiling, shortcut_stride: int | None, pending: Pending, kernel: Array
) -> tuple[Convolved, Map | None]:
    """Also gives the computed map at every `shortcut_stride` pixels, so that both of its gradients arrive here."""
    return _pending_forward(gpus, tiling, shortcut_stride, pending, kernel)[0]


def _map_forward(gpus: Gpus, tiling: Tiling, source: Map, kernel: Array) -> Any:
    convolved = convolve_map(gpus, tiling, source, kernel)
    return convolved, (source, kernel, convolved.map)


def _map_backward(gpus: Gpus, tiling: Tiling, saved: Any, gradients: Convolved) -> Any:
    source, kernel, target = saved
    gradient = through_sums(target, gradients)
    to_source, _ = convolve(gpus, tiling.reversed(), _unchanged, gradient, kernel)
    return to_source, kernel_gradient(gpus, tiling, source, gradient)


def _pending_forward(gpus: Gpus, tiling: Tiling, stride: int | None, pending: Pending, kernel: Array) -> Any:
    source = pending.compute()
    convolved = convolve_map(gpus, tiling, source, kernel)
    shortcut = None if stride is None else source[::stride, ::stride]
    return (convolved, shortcut), (pending, source, kernel, convolved.map)


def _pending_backward(gpus: Gpus, tiling: Tiling, stride: int | None, saved: Any, gradients: Any) -> Any:
    pending, source, kernel, target = saved
    gradient, from_shortcut = through_sums(target, gradients[0]), gradients[1]
    pixels = np.full(source.shape[:2], -1)
    if stride:
        passed = pixels[::stride, ::stride]
        passed[...] = np.arange(passed.size).reshape(passed.shape)
    gated, (to_shift, *to_scales) = convolve(
        *(gpus, tiling.reversed(), _through_relu, gradient, kernel),
        addend=from_shortcut,
        addend_pixels=tuple(pixels.ravel().tolist()),
        maps=pending.maps,
        vectors=(pending.shift, *pending.scales),
    )
    to_maps = [(gated * scale[:, None]).astype(gated.dtype) for scale in pending.scales]
    to_maps += [gated] * (len(pending.maps) - len(to_maps))
    return Pending(tuple(to_maps), tuple(to_scales), to_shift), kernel_gradient(gpus, tiling, source, gradient)


convolve_map.defvjp(_map_forward, _map_backward)
convolve_pending.defvjp(_pending_forward, _pending_backward)


def through_sums(target: Map, gradients: Convolved) -> Map:
    whole = gradients.map + gradients.total[:, None] + target * (2 * gradients.squares[:, None])
    return whole.astype(target.dtype)


def _before_relu(maps: Sequence[Array], vectors: Sequence[Array]) -> Array:
    total, *scales = vectors
    for index, values in enumerate(map(full_precision, maps)):
        total += values * scales[index] if index < len(scales) else values
    return total


def _unchanged(product: Array, maps: Sequence[Array], vectors: Sequence[Array]) -> tuple[Array, list[Array]]:
    return product, []


def with_sums(product: Array, maps: Sequence[Array], vectors: Sequence[Array]) -> tuple[Array, list[Array]]:
    return product, [product, product * product]


def _through_relu(product: Array, maps: Sequence[Array], vectors: Sequence[Array]) -> tuple[Array, list[Array]]:
    gated = jnp.where(_before_relu(maps, vectors) > 0, product, 0)
    return gated, [gated, *(gated * values for values in maps[: len(vectors) - 1])]
