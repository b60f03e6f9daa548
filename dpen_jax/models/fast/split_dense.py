"""A dense layer whose columns are spread over the devices, so that its gradient never crosses the network."""

from typing import Any

import jax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec


class SplitKernel(nnx.Param):
    """A kernel to be stored, with its optimiser state, split by column."""


class SplitDense(nnx.Linear):
    def __init__(self, inputs: int, outputs: int, mesh: Mesh, **options: Any) -> None:
        super().__init__(inputs, outputs, **options)
        self.kernel = SplitKernel(self.kernel.get_value())
        self.mesh = mesh

    def __call__(self, inputs: jax.Array, out_sharding: Any = None) -> jax.Array:
        # Left to itself the compiler may gather the kernel, which is far larger than the batch.
        whole_batch = jax.lax.with_sharding_constraint(inputs, NamedSharding(self.mesh, PartitionSpec()))
        return jax.lax.with_sharding_constraint(super().__call__(whole_batch), by_column(self.mesh))


def by_column(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(None, mesh.axis_names))
