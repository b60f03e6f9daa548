"""Residual trunks (He et al., 2016), laid out like torchvision's."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from dpen_jax.models.layers import Images, Layers


class Block(nnx.Module):
    """Two 3x3 convolutions, or ResNet-50's bottleneck of three, beside a shortcut."""

    def __init__(self, inputs: int, width: int, stride: int, layers: Layers, bottleneck: bool = False) -> None:
        self.outputs, self.stride = 4 * width if bottleneck else width, stride
        if bottleneck:
            shapes = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        else:
            shapes = [(inputs, width, 3, stride), (width, width, 3, 1)]
        self.convs = nnx.List([layers.conv(*shape, stride=step) for *shape, step in shapes])
        self.norms = nnx.List([layers.norm(shape[1]) for shape in shapes])
        self.projects = stride != 1 or inputs != self.outputs
        if self.projects:
            self.shortcut_conv = layers.conv(inputs, self.outputs, 1, stride=stride)
            self.shortcut_norm = layers.norm(self.outputs)

    def __call__(self, x: Images) -> Images:
        y = self.norms[0](self.convs[0](x))
        for conv, norm in zip(self.convs[1:], self.norms[1:], strict=True):
            y = norm(conv(nnx.relu(y)))
        return nnx.relu(y + (self.shortcut_norm(self.shortcut_conv(x)) if self.projects else x))


def stage(inputs: int, width: int, count: int, stride: int, layers: Layers, bottleneck: bool = False) -> nnx.Sequential:
    first = Block(inputs, width, stride, layers, bottleneck)
    return nnx.Sequential(first, *(Block(first.outputs, width, 1, layers, bottleneck) for _ in range(count - 1)))


class ResNet(nnx.Module):
    """Stacked RGB pictures and constant planes, to a feature map. Width 64 with blocks (2, 2, 2, 2) is ResNet-18."""

    def __init__(
        self,
        pictures: int,
        width: int,
        blocks: Sequence[int],
        layers: Layers,
        planes: int = 0,
        bottleneck: bool = False,
    ) -> None:
        self.pictures, self.fused = pictures, layers.fused_trunk
        self.stem = layers.stem(3 * pictures + planes, width)
        self.stages: nnx.List = nnx.List([])
        self.outputs = width
        for index, count in enumerate(blocks):
            self.stages.append(stage(self.outputs, width << index, count, 2 if index else 1, layers, bottleneck))
            self.outputs = self.stages[-1].layers[-1].outputs

    def __call__(
        self, *pictures: Images, constants: Float[Array, "batch planes"] | None = None, then: Iterable[Any] = ()
    ) -> Images:
        """`then` are blocks that follow the last stage."""
        blocks = [*(block for stage in self.stages for block in stage.layers), *then]
        if self.fused and self.fused.suits(self.stem, blocks, pictures[0].shape):
            return self.fused(self.stem, blocks, pictures, constants)
        x = self.stem(jnp.concatenate(pictures, axis=-1), constants)
        for block in blocks:
            x = block(x)
        return x

    def map_size(self, image_size: int) -> int:
        """The side of the feature map."""
        return -(-image_size // (2 << len(self.stages)))
