"""Trains on a TPU slice of a GKE cluster, as a JobSet. Nothing here has run on a real cluster.

  docker build -f launch/Dockerfile -t IMAGE . && docker push IMAGE
  python -m launch.gke --name dpen --image IMAGE --accelerator tpu-v5-lite-podslice --topology 4x4 --config dpen \\
      --config.data.table=gs://B/frames.csv --config.data.records_dir=gs://B/records --workdir gs://B/run
"""

import dataclasses
import json
import math
import re
from typing import Any

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError
from launch import job as job_flags
from launch.job import Job, check_cloud_name
from launch.shell import Shell

_TIME_TO_SAVE_S = 180


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    image: str
    accelerator: str
    topology: str
    chips_per_host: int
    service_account: str
    max_restarts: int


def submit(job: Job, workload: Workload, shell: Shell) -> None:
    check_cloud_name(workload.name)
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){1,2}", workload.topology):
        raise UserError(f"--topology is {workload.topology!r}. Give the node pool's, such as 4x4 or 2x2x4.")
    chips = math.prod(map(int, workload.topology.split("x")))
    if chips % workload.chips_per_host:
        raise UserError(f"{chips} chips do not fill hosts of {workload.chips_per_host}. Set --chips_per_host.")
    manifest = _job_set(workload, job.for_cloud(chips), hosts=chips // workload.chips_per_host)
    shell.run(["kubectl", "create", "--filename=-"], stdin=json.dumps(manifest, indent=2))


def _job_set(workload: Workload, job: Job, hosts: int) -> dict[str, Any]:
    container = {
        "name": "train",
        "image": workload.image,
        # Kubernetes expands $(NAME) in arguments, and $$ is its escape.
        "args": [word.replace("$", "$$") for word in job.arguments(distributed=True)],
        "env": [{"name": "JAX_PLATFORMS", "value": "tpu,cpu"}],
        "resources": {"limits": {"google.com/tpu": workload.chips_per_host}},
    }
    pod = {
        "serviceAccountName": workload.service_account,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _TIME_TO_SAVE_S,
        "nodeSelector": {
            "cloud.google.com/gke-tpu-accelerator": workload.accelerator,
            "cloud.google.com/gke-tpu-topology": workload.topology,
        },
        "containers": [container],
    }
    # JAX cannot take one host back, so a pod that fails restarts them all.
    hosts_job = {
        "completionMode": "Indexed",
        "parallelism": hosts,
        "completions": hosts,
        "backoffLimit": 0,
        "template": {"spec": pod},
    }
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {
            "name": workload.name,
            "annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "cloud.google.com/gke-nodepool"},
        },
        "spec": {
            "failurePolicy": {"maxRestarts": workload.max_restarts},
            "replicatedJobs": [{"name": "slice", "replicas": 1, "template": {"spec": hosts_job}}],
        },
    }


def main() -> None:
    workload = Workload(*(getattr(flags.FLAGS, field.name) for field in dataclasses.fields(Workload)))
    submit(Job.from_flags(), workload, Shell(job_flags.DRY_RUN.value))


if __name__ == "__main__":
    flags.adopt_module_key_flags(job_flags)
    flags.DEFINE_string("name", None, "The JobSet's name.", required=True)
    flags.DEFINE_string("image", None, "The image built from launch/Dockerfile.", required=True)
    flags.DEFINE_string("accelerator", None, "The node pool's TPU label, such as tpu-v5-lite-podslice.", required=True)
    flags.DEFINE_string("topology", None, "The node pool's topology, such as 4x4.", required=True)
    flags.DEFINE_integer("chips_per_host", 4, "The last number in the node pool's machine type.", lower_bound=1)
    flags.DEFINE_string("service_account", "default", "A Kubernetes service account that may write to the bucket.")
    flags.DEFINE_integer("max_restarts", 20, "How often the run may restart.", lower_bound=0)
    cli.run(main)
