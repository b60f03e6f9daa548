"""The plain layers that networks are built from. `fast.FastLayers` makes the same functions, faster."""

import math
import types
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from dpen_jax.models import resampling

Images = resampling.Images
Padding = tuple[int, int]


class Stem(nnx.Module):
    """ResNet's first layers. Its input is the images, stacked with one constant plane for each of `constants`."""

    def __init__(self, channels: int, width: int, layers: "Layers") -> None:
        self.conv = layers.conv(channels, width, 7, stride=2)
        self.norm, self.max_pool = layers.norm(width), layers.max_pool

    def __call__(self, images: Images, constants: Float[Array, "batch planes"] | None = None) -> Images:
        if constants is not None:
            planes = jnp.broadcast_to(constants[:, None, None], (*images.shape[:3], constants.shape[1]))
            images = jnp.concatenate([images, planes.astype(images.dtype)], axis=-1)
        return self.max_pool(nnx.relu(self.norm(self.conv(images))), (1, 1))


class Layers:
    """Makes layers that compute in `dtype` and keep float32 weights.

    Weights are drawn with NumPy, which needs no compilation and gives the same values on every host and JAX version.
    With no seed they are zeros, for a network whose weights are about to be loaded.
    """

    stem_class: type[Stem] = Stem
    conv_class: type[nnx.Conv] = nnx.Conv
    norm_class: type[nnx.BatchNorm] = nnx.BatchNorm
    enlarge = staticmethod(resampling.enlarge)
    # Runs a whole ResNet in place of its layers, on the inputs that it suits.
    fused_trunk: Any = None

    def __init__(self, dtype: Any = jnp.float32, seed: int | None = 0) -> None:
        self.dtype = dtype
        self._random = None if seed is None else np.random.default_rng(seed)
        # Flax asks for a key for each weight. Making real ones, only to ignore them, would cost a compilation.
        self._common: dict[str, Any] = {"dtype": dtype, "rngs": types.SimpleNamespace(params=lambda: None)}

    def conv(
        self, inputs: int, outputs: int, size: int, *, stride: int = 1, padding: int | None = None, **start: Any
    ) -> nnx.Conv:
        padding = size // 2 if padding is None else padding
        options = {"padding": padding, **self._start(**start), **self._common}
        return self.conv_class(inputs, outputs, (size, size), stride, **options)

    def dense(self, inputs: int, outputs: int, *, gain: float = 1.0) -> nnx.Linear:
        return nnx.Linear(inputs, outputs, **self._start(gain=gain, bias=0), **self._common)

    def wide_dense(self, inputs: int, outputs: int, *, gain: float = 1.0) -> nnx.Linear:
        """A dense layer large enough to be worth splitting over devices."""
        return self.dense(inputs, outputs, gain=gain)

    def output_dense(self, inputs: int, outputs: int, *, gain: float = 1.0) -> nnx.Linear:
        """A dense layer in at least float32. In bfloat16, points would fall on a grid of several pixels."""
        layer = self.dense(inputs, outputs, gain=gain)
        layer.dtype = jnp.promote_types(self.dtype, jnp.float32)
        return layer

    def norm(self, channels: int) -> nnx.BatchNorm:
        return self.norm_class(channels, momentum=0.9, bias_init=_filled(0), scale_init=_filled(1), **self._common)

    def stem(self, channels: int, width: int) -> Stem:
        return self.stem_class(channels, width, self)

    @staticmethod
    def max_pool(x: Images, padding: Padding) -> Images:
        """Over 3x3 windows, with stride 2."""
        return nnx.max_pool(x, (3, 3), (2, 2), (padding, padding))

    def _start(self, gain: float = 1.0, bias: float | None = None) -> dict[str, Any]:
        """Kernels start uniform within gain / sqrt(fan in). Gain 1 is PyTorch's default."""

        def kernel(_key: jax.Array, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
            if self._random is None:
                return np.zeros(shape, dtype)
            values = self._random.random(shape, np.float32)
            values -= 0.5
            values *= 2 * gain / math.sqrt(math.prod(shape[:-1]))
            return values

        return {"kernel_init": kernel, "use_bias": bias is not None, "bias_init": _filled(bias or 0)}


# Keeps the signal's size through ReLU layers that have no normalisation.
HE_GAIN = math.sqrt(6)


def to_unit_range(pixels: Array, dtype: Any) -> Images:
    """From 0..255 to -1..1."""
    return (full_precision(pixels, dtype) / 127.5 - 1).astype(dtype)


def full_precision(x: Array, dtype: Any = None) -> Array:
    """At least float32, for sums and outputs that bfloat16 is too coarse for."""
    return x.astype(jnp.promote_types(dtype or x.dtype, jnp.float32))


def _filled(value: float) -> Callable[..., Any]:
    return lambda _key, shape, dtype: np.full(shape, value, dtype)
