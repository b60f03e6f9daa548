"""Exact rewrites of the plain layers: the same weights and the same function, with less work."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh

from dpen_jax.models.fast.batch_norm import FastBatchNorm
from dpen_jax.models.fast.convolution import OutputsFirstConv
from dpen_jax.models.fast.cpu.convolution import CpuConv, CpuStem
from dpen_jax.models.fast.cpu.resampling import enlarge
from dpen_jax.models.fast.cpu.winograd import WinogradConv
from dpen_jax.models.fast.max_pool import max_pool
from dpen_jax.models.fast.split_dense import SplitDense
from dpen_jax.models.fast.stem import BlockedStem, FoldedStem
from dpen_jax.models.hardware import hopper_multiprocessors
from dpen_jax.models.layers import Layers


class FastLayers(Layers):
    """The rewrites that suit a platform. With a mesh, wide dense layers are split over its devices.

    A network that never `learns` also gets rewrites whose work on the weights pays only when done once.
    """

    def __init__(
        self,
        dtype: Any,
        seed: int | None,
        platform: str,
        mesh: Mesh | None = None,
        shard_dense: bool = True,
        learns: bool = True,
    ) -> None:
        super().__init__(dtype, seed)
        self._mesh = mesh if shard_dense else None
        devices = mesh.size if mesh else 1
        if platform == "gpu" and dtype == jnp.bfloat16 and (multiprocessors := hopper_multiprocessors(devices)):
            # Pallas takes a while to import.
            from dpen_jax.models.fast.hopper.products import Gpus
            from dpen_jax.models.fast.hopper.trunk import FusedTrunk

            self.fused_trunk = FusedTrunk(Gpus(multiprocessors, mesh))
        if platform == "tpu":
            # Nothing has been timed on a TPU, so it gets only the rewrite that removes arithmetic.
            self.stem_class = FoldedStem
            return
        if platform == "cpu":
            self.stem_class, self.conv_class = CpuStem, CpuConv if learns else WinogradConv
            self.enlarge = enlarge
        else:
            self.stem_class, self.conv_class = BlockedStem, nnx.Conv if learns else OutputsFirstConv
        self.norm_class = FastBatchNorm
        # With no gradient to find, a CPU pools faster with XLA's own window.
        if learns or platform != "cpu":
            self.max_pool = max_pool  # type: ignore[method-assign]

    def wide_dense(self, inputs: int, outputs: int, *, gain: float = 1.0) -> nnx.Linear:
        if self._mesh is None or self._mesh.size == 1 or outputs % self._mesh.size:
            return self.dense(inputs, outputs, gain=gain)
        return SplitDense(inputs, outputs, self._mesh, **self._start(gain=gain, bias=0), **self._common)
