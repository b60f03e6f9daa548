"""The fused trunk against the plain one, in float64. The kernels are stood in for; their schedules are not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from dpen_jax.models.fast import FastLayers
from dpen_jax.models.fast.hopper import products
from dpen_jax.models.fast.hopper.trunk import FusedTrunk
from dpen_jax.models.layers import Layers
from dpen_jax.models.networks import NetworkFunction
from dpen_jax.models.resnet import ResNet, stage
from tests.models import hopper_stand_in
from tests.models.test_fast_layers import random_weights, values_and_gradients


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setattr(products, "convolve_matrices", hopper_stand_in.convolve_matrices)
    monkeypatch.setattr(products, "partial_gradients", hopper_stand_in.partial_gradients)
    with jax.enable_x64():
        yield


class Trunk(nnx.Module):
    def __init__(self, fused, pictures, planes, blocks):
        layers = Layers(jnp.float64, None)
        self.fused = fused
        self.trunk = ResNet(pictures, 64, blocks, layers, planes)
        self.extra = stage(self.trunk.outputs, 256, 1, 2, layers)

    def __call__(self, pictures, constants):
        pictures = jax.lax.stop_gradient(pictures)
        if not self.fused:
            return self.trunk(*pictures, constants=constants, then=self.extra.layers)
        blocks = [block for part in (*self.trunk.stages, self.extra) for block in part.layers]
        return self.fused(self.trunk.stem, blocks, pictures, constants)


@pytest.mark.parametrize(
    ("training", "pictures", "planes", "blocks"),
    [(True, 4, 8, (2, 1)), (True, 1, 0, (1,)), (False, 2, 8, (1, 2))],
)
def test_values_gradients_and_statistics(training, pictures, planes, blocks):
    random = np.random.default_rng(0)
    inputs = list(random.normal(size=(pictures, 3, 12, 16, 3))), random.normal(size=(3, planes)) if planes else None
    plain, fused = (Trunk(f, pictures, planes, blocks) for f in (None, FusedTrunk(products.Gpus(7))))
    weights = {name: x / 8 if x.ndim > 1 else x for name, x in random_weights(plain).items()}
    if training:
        results = [values_and_gradients(trunk, True, weights, *inputs) for trunk in (plain, fused)]
    else:
        results = [jax.jit(NetworkFunction(trunk, False))(weights, *inputs) for trunk in (plain, fused)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-7, atol=1e-7), *results)


@pytest.mark.parametrize(
    ("multiprocessors", "dtype", "width", "bottleneck", "shape", "fused"),
    [
        (132, "bfloat16", 64, False, (64, 32, 32, 3), True),
        (0, "bfloat16", 64, False, (64, 32, 32, 3), False),
        (132, "float32", 64, False, (64, 32, 32, 3), False),
        (132, "bfloat16", 32, False, (64, 32, 32, 3), False),
        (132, "bfloat16", 64, True, (64, 32, 32, 3), False),
        (132, "bfloat16", 64, False, (32, 32, 32, 3), False),
        (132, "bfloat16", 64, False, (64, 24, 24, 3), False),
    ],
)
def test_it_is_chosen_only_where_it_suits(multiprocessors, dtype, width, bottleneck, shape, fused, monkeypatch):
    monkeypatch.setattr("dpen_jax.models.fast.hopper_multiprocessors", lambda _: multiprocessors)
    monkeypatch.setattr(FusedTrunk, "__call__", lambda *_: None)
    trunk = ResNet(1, width, (1,), FastLayers(jnp.dtype(dtype), None, "gpu"), bottleneck=bottleneck)
    trunk.eval()
    assert (jax.eval_shape(lambda x: trunk(x), jax.ShapeDtypeStruct(shape, dtype)) is None) == fused
