"""Bundles with random weights, for tests that need a model but not a good one."""

import numpy as np
from flax import nnx

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.models.bundle import Bundle, Manifest, Provenance
from dpen_jax.models.layers import Layers
from dpen_jax.models.networks import build_network, named_arrays
from dpen_jax.models.preprocessing import Preprocessing

TINY = {"model.image_size": 32, "model.eye_size": 16, "model.width": 4, "model.blocks": (1, 1), "model.hidden": 16}


def random_bundle(overrides, zones=(), provenance=None):
    config = override(Config(), overrides)
    weights = named_arrays(nnx.state(build_network(config.model, len(zones), Layers())))
    random = np.random.default_rng(0)
    for name, array in weights.items():
        # Fresh biases and normalisation layers change nothing, which would hide mistakes in them.
        if array.ndim == 1:
            weights[name] = array + random.uniform(-0.1, 0.1, array.shape).astype(np.float32)
    manifest = Manifest(
        config=config,
        preprocessing=Preprocessing.for_model(config.model),
        zones=zones,
        provenance=provenance or Provenance(protocol="table", table="", subjects=[], sessions={}, step=0),
    )
    return Bundle(manifest, weights)
