"""Augmentation on the device. Nothing is flipped or rotated: that would change where the driver looks."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dpen_jax.core.config import AugmentConfig
from dpen_jax.data.batches import Batch
from dpen_jax.models import resampling
from dpen_jax.models.fast.cpu import resampling as cpu_resampling


def augment(batch: Batch, key: Array, config: AugmentConfig) -> Batch:
    """Pictures that change become float32, still in 0..255."""
    inputs, labels = dict(batch["inputs"]), dict(batch["labels"])
    pictures = sorted(name for name, value in inputs.items() if value.ndim == 4)
    if not any(config.model_dump().values()):
        return batch
    # One draw for all pictures, since every draw adds to the time it takes to compile.
    draws = jax.random.uniform(key, (len(pictures), len(inputs[pictures[0]]), 8), minval=-1)
    for name, draw in zip(pictures, draws, strict=True):
        image = inputs[name].astype(jnp.float32)
        most = (config.scene_shift, config.scene_zoom) if name == "scene" else (config.crop_shift, config.crop_zoom)
        shift, zoom = most[0] * draw[:, :2], 1 + most[1] * draw[:, 2:3]
        if any(most):
            image = _move(image, shift, zoom)
        if name == "scene":
            # Not `offset`: it is learned from the face, which knows nothing of the zoom.
            labels |= {label: 0.5 + (labels[label] - 0.5) * zoom + shift for label in ("point", "road")}
            if config.scene_palette:
                image = _reorder_channels(image, draw[:, 4:7].argsort())
        inputs[name] = _recolour(image, config.colour * draw[:, 3:]) if config.colour else image
    return {"inputs": inputs, "labels": labels}


def _move(images: Array, shift: Array, zoom: Array) -> Array:
    from_centre = resampling.pixel_centres(images.shape[1]) - 0.5
    resample = (cpu_resampling if jax.default_backend() == "cpu" else resampling).resample
    return resample(images, 0.5 + (from_centre - shift[:, 1:]) / zoom, 0.5 + (from_centre - shift[:, :1]) / zoom)


def _reorder_channels(images: Array, order: Array) -> Array:
    # Selects fuse with the arithmetic round them, as a gather or a product would not.
    order = order[:, None, None]
    return jnp.where(order == 0, images[..., :1], jnp.where(order == 1, images[..., 1:2], images[..., 2:]))


def _recolour(images: Array, change: Array) -> Array:
    gain = 1 + change[:, :1] + change[:, 1:4] / 3
    return jnp.clip(images * gain[:, None, None] + 64 * change[:, None, None, 4:], 0, 255)
