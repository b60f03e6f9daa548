"""The devices that a run spreads over."""

import jax
from jax.experimental import mesh_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from dpen_jax.core.errors import UserError


def data_mesh(batch_size: int) -> Mesh:
    """One axis over every device of every process."""
    count = jax.device_count()
    if batch_size % count:
        raise UserError(
            f"train.batch_size is {batch_size}, which {count} devices cannot share. Use a multiple of {count}."
        )
    # Under explicit axes, the triplets' gather across the batch is an error.
    # jax.make_mesh would refuse the GPUs of several hosts.
    return Mesh(mesh_utils.create_device_mesh((count,)), ("data",), axis_types=(AxisType.Auto,))


def by_row(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec("data"))


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def join_cluster(coordinator: str | None, process_count: int | None, process_index: int | None) -> None:
    """With no coordinator, JAX works the cluster out from Cloud TPU, SLURM or Kubernetes."""
    # We handle SIGTERM ourselves, and JAX's own handler would swallow one that came before training began.
    jax.config.update("jax_enable_preemption_service", False)
    if coordinator is None:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise UserError(
                "--distributed found no Cloud TPU, SLURM or Kubernetes job. Leave it out, or give --coordinator."
            ) from error
    elif not coordinator.rpartition(":")[2].isdigit() or ":" not in coordinator:
        raise UserError(f"--coordinator is {coordinator}. Give it as HOST:PORT.")
    elif process_count is None or process_index is None or not 0 <= process_index < process_count:
        raise UserError("--coordinator needs --process_count, and a --process_index from 0 to one less than that.")
    else:
        jax.distributed.initialize(
            coordinator,
            process_count,
            process_index,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,
        )
