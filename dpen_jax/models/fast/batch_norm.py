"""Batch normalisation whose gradient saves only its input: one pass for two sums, and one to apply them."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from dpen_jax.models.layers import full_precision


class FastBatchNorm(nnx.BatchNorm):
    def __call__(self, x: Array, *_: Any, **__: Any) -> Array:
        if self.use_running_average:
            return super().__call__(x)
        y, mean, variance = _normalise(x, self.scale[...], self.bias[...], self.epsilon)  # type: ignore[index]
        remember(self, mean, variance)
        return y.astype(self.dtype)


def moments(x: Array) -> tuple[Array, Array]:
    """Each channel's mean and variance, from one pass."""
    x = full_precision(x)
    mean = _channel_mean(x)
    return mean, jnp.maximum(_channel_mean(x * x) - mean * mean, 0)


def remember(norm: nnx.BatchNorm, mean: Array, variance: Array) -> None:
    for running, value in ((norm.mean, mean), (norm.var, variance)):
        blended = norm.momentum * running[...] + (1 - norm.momentum) * jax.lax.stop_gradient(value)
        running.set_value(blended.astype(running.dtype))


def _channel_mean(x: Array) -> Array:
    return x.mean(axis=tuple(range(x.ndim - 1)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalise(x: Array, scale: Array, bias: Array, epsilon: float) -> tuple[Array, Array, Array]:
    """No gradient flows back through the mean and variance that are returned."""
    return _forward(x, scale, bias, epsilon)[0]


def _forward(x: Array, scale: Array, bias: Array, epsilon: float) -> tuple[Any, Any]:
    mean, variance = moments(x)
    inverse_deviation = jax.lax.rsqrt(variance + epsilon)
    y = (x - mean) * (inverse_deviation * scale) + bias
    return (y.astype(x.dtype), mean, variance), (x, mean, inverse_deviation, scale)


def _backward(epsilon: float, saved: Any, gradients: Any) -> tuple[Array, Array, Array]:
    x, mean, inverse_deviation, scale = saved
    gradient, standardised = full_precision(gradients[0]), (x - mean) * inverse_deviation
    mean_gradient, mean_product = _channel_mean(gradient), _channel_mean(gradient * standardised)
    to_input = (gradient - mean_gradient - standardised * mean_product) * (inverse_deviation * scale)
    count = x.size // x.shape[-1]
    return (
        to_input.astype(x.dtype),
        (count * mean_product).astype(scale.dtype),
        (count * mean_gradient).astype(scale.dtype),
    )


_normalise.defvjp(_forward, _backward)
