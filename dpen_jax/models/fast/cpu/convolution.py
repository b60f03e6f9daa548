"""Convolution and its two gradients, each in the form that a CPU runs fastest."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dpen_jax.models.fast.convolution import RewrittenConv, convolve_images, plain_convolution
from dpen_jax.models.fast.cpu.memory import stored
from dpen_jax.models.fast.stem import Kernel, PoolFirstStem
from dpen_jax.models.layers import Images


class CpuConv(RewrittenConv):
    def convolve(self, x: Images, kernel: Array) -> Images:
        if len(kernel) > 1 or self.padding:
            return convolve(x, kernel, self.strides, self.padding)
        # As a product of two matrices, its kernel's gradient needs no transposed copy of the map.
        x = x[:, :: self.strides, :: self.strides]
        return (x.reshape(-1, x.shape[3]) @ kernel[0, 0]).reshape(*x.shape[:3], kernel.shape[3])


class CpuStem(PoolFirstStem):
    def convolve(self, images: Images, kernel: Kernel) -> Images:
        return convolve(images, kernel, 2, 3)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve(x: Images, kernel: Array, stride: int, padding: int) -> Images:
    if (len(kernel), stride, padding) == (7, 2, 3) and x.shape[2] % 2 == 0:
        return _by_pairs(x, kernel)
    return plain_convolution(x, kernel, stride, padding)


def _by_pairs(x: Images, kernel: Kernel) -> Images:
    """Two pixels of a row count as one. The library gathers windows pixel by pixel, which few channels make slow."""
    batch, height, width, channels = x.shape
    kernel = jnp.pad(kernel, ((0, 0), (1, 0), (0, 0), (0, 0))).reshape(7, 4, 2 * channels, -1)
    return convolve_images(stored(x).reshape(batch, height, width // 2, -1), kernel, (2, 1), ((3, 3), (2, 1)))


def _forward(x: Images, kernel: Array, stride: int, padding: int) -> tuple[Images, Any]:
    x = stored(x)
    return convolve(x, kernel, stride, padding), (x, kernel)


def _backward(stride: int, padding: int, saved: Any, gradient: Images) -> tuple[Images, Array]:
    (x, kernel), gradient = saved, stored(gradient)
    if stride == 1:
        to_input = convolve(gradient, kernel[::-1, ::-1].swapaxes(2, 3), 1, len(kernel) - 1 - padding)
    else:
        (to_input,) = jax.linear_transpose(lambda x: plain_convolution(x, kernel, stride, padding), x)(gradient)
    # The kernel's gradient is a convolution too, in which the batch and the channels change places.
    margins = [
        (padding, stride * (gradient.shape[axis] - 1) + len(kernel) - x.shape[axis] - padding) for axis in (1, 2)
    ]
    x, gradient = stored(x.transpose(3, 1, 2, 0)), stored(gradient.transpose(1, 2, 0, 3))
    to_kernel = convolve_images(x, gradient, (1, 1), margins, rhs_dilation=(stride, stride))
    return to_input, to_kernel.transpose(1, 2, 0, 3)


convolve.defvjp(_forward, _backward)
