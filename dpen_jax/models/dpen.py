"""DPEN, as in Figure 5 of "Driver Attention Tracking and Analysis"."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from dpen_jax.core.config import ModelConfig
from dpen_jax.models.layers import Images, Layers, full_precision, to_unit_range
from dpen_jax.models.resnet import ResNet, stage

CALIBRATION_SIZE = 8


class CameraCalibration(nnx.Module):
    """The face frame and the scene, to a unit vector that stands for where the cameras and the driver are."""

    def __init__(self, config: ModelConfig, layers: Layers) -> None:
        self.trunk = ResNet(2, config.width, config.blocks, layers)
        self.extra_stage = stage(self.trunk.outputs, self.trunk.outputs, config.blocks[-1], 2, layers)
        self.output = layers.dense(self.trunk.outputs, CALIBRATION_SIZE)

    def __call__(self, frame: Images, scene: Images) -> Float[Array, "batch 8"]:
        pooled = self.trunk(frame, scene, then=self.extra_stage.layers).mean(axis=(1, 2))
        vector = full_precision(self.output(pooled))
        return vector * jax.lax.rsqrt(jnp.maximum(jnp.sum(vector**2, axis=1, keepdims=True), 1e-24))


class GazeRegression(nnx.Module):
    """The scene, the facial ROI, both eyes and the calibration vector, to a point of gaze."""

    def __init__(self, pictures: int, config: ModelConfig, layers: Layers) -> None:
        self.trunk = ResNet(pictures, config.width, config.blocks, layers, CALIBRATION_SIZE * config.use_calibration)
        width, side = self.trunk.outputs, self.trunk.map_size(config.image_size)
        self.spatial_weighting = nnx.Sequential(
            layers.conv(width, width // 2, 1, bias=0),
            nnx.relu,
            layers.conv(width // 2, width // 2, 1, bias=0),
            nnx.relu,
            # Starts by letting every position through.
            layers.conv(width // 2, 1, 1, bias=1),
        )
        self.dropout = nnx.Dropout(config.dropout)
        self.head = nnx.Sequential(
            layers.wide_dense(side * side * width, config.hidden),
            nnx.relu,
            layers.wide_dense(config.hidden, config.hidden),
            nnx.relu,
            layers.output_dense(config.hidden, 2),
        )

    def __call__(self, pictures: list[Images], calibration: Array | None, key: Array | None) -> Float[Array, "batch 2"]:
        features = self.trunk(*pictures, constants=calibration)
        weighted = self.dropout(nnx.relu(features * self.spatial_weighting(features)), rngs=key)
        return self.head(weighted.reshape(weighted.shape[0], -1))


class DPEN(nnx.Module):
    """Gives `point`, as fractions of the scene's width and height, and `calibration`."""

    def __init__(self, config: ModelConfig, layers: Layers) -> None:
        self.dtype, self.enlarge, self.image_size = layers.dtype, layers.enlarge, config.image_size
        self.regression_views = ("scene",) * config.use_scene + ("face_window", "left_eye", "right_eye")
        self.calibration = CameraCalibration(config, layers) if config.use_calibration else None
        self.regression = GazeRegression(len(self.regression_views), config, layers)

    def __call__(self, inputs: Mapping[str, Array], dropout_key: Array | None = None) -> dict[str, Array]:
        def pictures(*views: str) -> list[Images]:
            scaled = (to_unit_range(inputs[view], self.dtype) for view in views)
            return [x if x.shape[1] == self.image_size else self.enlarge(x, self.image_size) for x in scaled]

        outputs = {"calibration": self.calibration(*pictures("frame", "scene"))} if self.calibration else {}
        from_centre = self.regression(pictures(*self.regression_views), outputs.get("calibration"), dropout_key)
        return {"point": 0.5 + 0.5 * from_centre, **outputs}
