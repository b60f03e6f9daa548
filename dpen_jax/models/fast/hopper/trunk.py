"""A ResNet's own weights, run through the fused convolutions."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from dpen_jax.models.fast.batch_norm import remember
from dpen_jax.models.fast.hopper.convolution_kernel import Finish
from dpen_jax.models.fast.hopper.fused import Convolved, Pending, convolve_map, convolve_pending
from dpen_jax.models.fast.hopper.products import Gpus, Map, convolve
from dpen_jax.models.fast.hopper.schedule import TILE
from dpen_jax.models.fast.hopper.stem import pooled_stem
from dpen_jax.models.fast.hopper.tiling import Tiling
from dpen_jax.models.layers import Images, Stem
from dpen_jax.models.resnet import Block


@dataclasses.dataclass(frozen=True)
class FusedTrunk:
    gpus: Gpus

    def suits(self, stem: Stem, blocks: Sequence[Block], shape: tuple[int, ...]) -> bool:
        """Everything must fill whole tiles. ResNet-50's bottlenecks are left to XLA, as they have not been timed."""
        batch, height, width, _ = shape
        is_resnet18 = stem.conv.out_features == TILE and all(len(block.convs) == 2 for block in blocks)
        return is_resnet18 and batch % (TILE * self.gpus.count) == height % 4 == width % 16 == 0

    def __call__(
        self, stem: Stem, blocks: Sequence[Block], pictures: Sequence[Images], constants: Array | None
    ) -> Images:
        pending = self._stem(stem, pictures, constants)
        if stem.norm.use_running_average:
            x = pending.compute()
            for block in blocks:
                x = self._trained_block(block, x)
        else:
            for block in blocks:
                pending = self._learning_block(block, pending)
            x = pending.compute()
        # Left free, XLA would carry the map on in float32.
        return jax.lax.optimization_barrier(x).transpose(3, 0, 1, 2)

    def _stem(self, stem: Stem, pictures: Sequence[Images], constants: Array | None) -> Pending:
        """As `PoolFirstStem`."""
        sign = jnp.where(stem.norm.scale[...] < 0, -1, 1)  # type: ignore[index]
        y = pooled_stem(self.gpus, pictures, constants, stem.conv.kernel[...] * sign)
        scale, shift = _scale_and_shift(stem.norm, y._replace(total=y.total * sign), pooled=4)
        return Pending((y.map,), (scale * sign,), shift)

    def _learning_block(self, block: Block, pending: Pending) -> Pending:
        def layer(index: int, source: Pending, stride: int | None) -> tuple[Pending, Any]:
            conv = block.convs[index]
            y, shortcut = convolve_pending(self.gpus, _tiling(conv, source.maps[0]), stride, source, conv.kernel[...])
            scale, shift = _scale_and_shift(block.norms[index], y)
            return Pending((y.map,), (scale,), shift), shortcut

        inner, shortcut = layer(0, pending, block.stride)
        ((y,), (scale,), shift), _ = layer(1, inner, None)
        if not block.projects:
            return Pending((y, shortcut), (scale,), shift)
        conv = block.shortcut_conv
        projected = convolve_map(self.gpus, _tiling(conv, shortcut, 1), shortcut, conv.kernel[...])
        shortcut_scale, shortcut_shift = _scale_and_shift(block.shortcut_norm, projected)
        return Pending((y, projected.map), (scale, shortcut_scale), shift + shortcut_shift)

    def _trained_block(self, block: Block, x: Map) -> Map:
        """With known statistics, each convolution finishes its layer."""

        def layer(conv: nnx.Conv, norm: nnx.BatchNorm, x: Map, finish: Finish, *maps: Map) -> Map:
            vectors = _scale_and_shift(norm)
            return convolve(self.gpus, _tiling(conv, x), finish, x, conv.kernel[...], maps=maps, vectors=vectors)[0]

        shortcut = layer(block.shortcut_conv, block.shortcut_norm, x, _normalised) if block.projects else x
        inner = layer(block.convs[0], block.norms[0], x, _rectified)
        return layer(block.convs[1], block.norms[1], inner, _rectified, shortcut)


def _tiling(conv: Any, source: Map, stride: int = 0) -> Tiling:
    (size, _), stride = conv.kernel_size, stride or conv.strides
    target = (-(-source.shape[0] // stride), -(-source.shape[1] // stride), conv.out_features)
    return Tiling(source.shape[:3], target, conv.kernel.shape, (stride, stride), (size // 2, size // 2))


def _scale_and_shift(norm: nnx.BatchNorm, batch: Convolved | None = None, pooled: int = 1) -> tuple[Array, Array]:
    """The batch's sums are over `pooled` times as many values as its map has."""
    mean, variance = norm.mean[...], norm.var[...]
    if batch is not None and not norm.use_running_average:
        count = pooled * batch.map.size // len(mean)
        mean = batch.total / count
        variance = jnp.maximum(batch.squares / count - mean * mean, 0)
        remember(norm, mean, variance)
    scale = norm.scale[...] * jax.lax.rsqrt(variance + norm.epsilon)  # type: ignore[index]
    return scale, norm.bias[...] - mean * scale  # type: ignore[index]


def _normalised(product: Array, maps: Sequence[Array], vectors: Sequence[Array]) -> tuple[Array, list[Array]]:
    return sum(maps, product * vectors[0] + vectors[1]), []


def _rectified(product: Array, maps: Sequence[Array], vectors: Sequence[Array]) -> tuple[Array, list[Array]]:
    return jnp.maximum(_normalised(product, maps, vectors)[0], 0), []
