"""ImageNet classifiers with a new output layer for gaze zones (Vora, Rangesh and Trivedi)."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import random
from jaxtyping import Array

from dpen_jax.core.config import ModelConfig
from dpen_jax.core.errors import UserError
from dpen_jax.models.layers import HE_GAIN, Images, Layers, full_precision
from dpen_jax.models.resnet import ResNet

_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)
_RELU_START: dict[str, Any] = {"gain": HE_GAIN, "bias": 0}


class AlexNet(nnx.Module):
    outputs = 256

    def __init__(self, layers: Layers) -> None:
        self.max_pool = layers.max_pool
        first = layers.conv(3, 64, 11, stride=4, padding=2, **_RELU_START)
        shapes = [(64, 192, 5), (192, 384, 3), (384, 256, 3), (256, 256, 3)]
        self.convs = nnx.List([first, *(layers.conv(*shape, **_RELU_START) for shape in shapes)])

    def __call__(self, x: Images) -> Images:
        for index, conv in enumerate(self.convs):
            x = nnx.relu(self.max_pool(conv(x), (0, 0)) if index in (0, 1, 4) else conv(x))
        return x

    def map_size(self, image_size: int) -> int:
        return ((image_size - 7) // 4 + 2) // 8 - 1


class VGG16(nnx.Module):
    outputs = 512

    def __init__(self, layers: Layers) -> None:
        widths = [64] * 2 + [128] * 2 + [256] * 3 + [512] * 6
        self.convs = nnx.List(
            [layers.conv(*pair, 3, **_RELU_START) for pair in zip([3, *widths], widths, strict=False)]
        )

    def __call__(self, x: Images) -> Images:
        for index, conv in enumerate(self.convs):
            x = nnx.relu(nnx.max_pool(conv(x), (2, 2), (2, 2)) if index in (1, 3, 6, 9, 12) else conv(x))
        return x

    def map_size(self, image_size: int) -> int:
        return image_size // 32


class Fire(nnx.Module):
    def __init__(self, inputs: int, width: int, layers: Layers) -> None:
        self.squeeze = layers.conv(inputs, width, 1, **_RELU_START)
        self.expand1x1 = layers.conv(width, 4 * width, 1, **_RELU_START)
        self.expand3x3 = layers.conv(width, 4 * width, 3, **_RELU_START)

    def __call__(self, x: Images) -> Images:
        x = nnx.relu(self.squeeze(x))
        return nnx.relu(jnp.concatenate([self.expand1x1(x), self.expand3x3(x)], axis=-1))


class SqueezeNet(nnx.Module):
    """Version 1.1."""

    outputs = 512

    def __init__(self, layers: Layers) -> None:
        self.max_pool = layers.max_pool
        self.conv = layers.conv(3, 64, 3, stride=2, padding=0, **_RELU_START)
        widths = [8, 16, 16, 32, 32, 48, 48, 64, 64]
        self.fires = nnx.List([Fire(8 * widths[i], widths[i + 1], layers) for i in range(8)])

    def __call__(self, x: Images) -> Images:
        x = nnx.relu(self.conv(x))
        for index, fire in enumerate(self.fires):
            # The last window of an even side hangs over the edge.
            x = fire(self.max_pool(x, (0, 1 - x.shape[1] % 2)) if index in (0, 2, 4) else x)
        return x


class DenseHead(nnx.Module):
    def __init__(self, trunk: AlexNet | VGG16, zones: int, config: ModelConfig, layers: Layers) -> None:
        side = trunk.map_size(config.image_size)
        if side < 1:
            raise UserError(f"--config.model.image_size={config.image_size} is too small for {config.network}.")
        self.dropout = nnx.Dropout(config.dropout)
        sizes = (side * side * trunk.outputs, config.hidden)
        self.hidden = nnx.List([layers.wide_dense(size, config.hidden, gain=HE_GAIN) for size in sizes])
        self.output = layers.dense(config.hidden, zones, gain=0.1)

    def __call__(self, features: Images, key: Array | None) -> dict[str, Array]:
        x = features.reshape(features.shape[0], -1)
        for index, dense in enumerate(self.hidden):
            x = self.dropout(nnx.relu(dense(x)), rngs=None if key is None else random.fold_in(key, index))
        return {"logits": full_precision(self.output(x))}


class PoolingHead(nnx.Module):
    """Scores every position and averages, so the scores are the class activation maps."""

    def __init__(self, trunk: ResNet | SqueezeNet, zones: int, config: ModelConfig, layers: Layers) -> None:
        self.dropout = nnx.Dropout(config.dropout)
        self.rectifies = isinstance(trunk, SqueezeNet)
        # A bias shared by all zones changes no probability, and keeps SqueezeNet's last ReLU from starting dead.
        self.output = layers.conv(trunk.outputs, zones, 1, gain=0.1, bias=1)

    def __call__(self, features: Images, key: Array | None) -> dict[str, Array]:
        maps = full_precision(self.output(self.dropout(features, rngs=key)))
        maps = nnx.relu(maps) if self.rectifies else maps
        return {"logits": maps.mean(axis=(1, 2)), "activation_maps": maps}


class ZoneNetwork(nnx.Module):
    """One picture, to `logits`, `probabilities` and, unless the head is dense, `activation_maps`."""

    def __init__(self, config: ModelConfig, zones: int, layers: Layers) -> None:
        self.dtype = layers.dtype
        self.trunk = _trunk(config, layers)
        head = DenseHead if isinstance(self.trunk, AlexNet | VGG16) else PoolingHead
        self.head = head(self.trunk, zones, config, layers)  # type: ignore[arg-type]

    def __call__(self, inputs: Mapping[str, Array], dropout_key: Array | None = None) -> dict[str, Array]:
        (pixels,) = inputs.values()
        images = ((pixels - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).astype(self.dtype)
        outputs = self.head(self.trunk(images), dropout_key)
        return {"probabilities": nnx.softmax(outputs["logits"]), **outputs}


def _trunk(config: ModelConfig, layers: Layers) -> AlexNet | VGG16 | SqueezeNet | ResNet:
    match config.network:
        case "alexnet":
            return AlexNet(layers)
        case "vgg16":
            return VGG16(layers)
        case "squeezenet":
            return SqueezeNet(layers)
        case "resnet50":
            return ResNet(1, config.width, (3, 4, 6, 3), layers, bottleneck=True)
        case _:
            return ResNet(1, config.width, config.blocks, layers)
