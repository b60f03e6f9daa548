"""Submits training to SLURM, with one task for each GPU. The job saves before its time limit and queues itself again.

  python -m launch.slurm --nodes 2 --gpus_per_node 8 --config dpen --config.data.table=frames.csv --workdir runs/dpen

The nodes must see this Python, this folder, the table and the run folder.
"""

import dataclasses
import shlex
import sys
from collections.abc import Sequence

from absl import flags

from dpen_jax.core import cli
from launch import job as job_flags
from launch.job import SAVED_AND_STOPPED, Job
from launch.shell import Shell

_SAVE_BEFORE_LIMIT_S = 180


@dataclasses.dataclass(frozen=True)
class Allocation:
    nodes: int
    gpus_per_node: int
    cpus_per_gpu: int
    time_limit: str
    max_restarts: int
    sbatch_flags: Sequence[str] = ()


def submit(job: Job, allocation: Allocation, shell: Shell) -> None:
    job.check(devices=allocation.nodes * allocation.gpus_per_node)
    command = [
        "sbatch",
        "--job-name=dpen_jax",
        f"--nodes={allocation.nodes}",
        # Every task sees all of its node's GPUs, as NCCL needs, and JAX picks one by SLURM_LOCALID.
        f"--gpus-per-node={allocation.gpus_per_node}",
        f"--ntasks-per-node={allocation.gpus_per_node}",
        f"--cpus-per-task={allocation.cpus_per_gpu}",
        f"--time={allocation.time_limit}",
        # This reaches the tasks and not the script, which lives on to queue the job again.
        f"--signal=TERM@{_SAVE_BEFORE_LIMIT_S}",
        "--requeue",
        "--open-mode=append",
        *allocation.sbatch_flags,
    ]
    shell.run(command, stdin=_script(job, allocation))


def _script(job: Job, allocation: Allocation) -> str:
    arguments = job.arguments(distributed=allocation.nodes * allocation.gpus_per_node > 1)
    # Some versions of srun do not inherit --cpus-per-task.
    srun = ["srun", f"--cpus-per-task={allocation.cpus_per_gpu}", "--kill-on-bad-exit=1", sys.executable, *arguments]
    return f"""#!/bin/bash
export JAX_PLATFORMS=cuda,cpu
{shlex.join(srun)}
code=$?
if [ "$code" -eq {SAVED_AND_STOPPED} ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt {allocation.max_restarts} ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
"""


def main() -> None:
    given = flags.FLAGS
    allocation = Allocation(
        given.nodes, given.gpus_per_node, given.cpus_per_gpu, given.time, given.max_restarts, given.sbatch
    )
    submit(Job.from_flags(), allocation, Shell(job_flags.DRY_RUN.value))


if __name__ == "__main__":
    flags.adopt_module_key_flags(job_flags)
    flags.DEFINE_integer("nodes", 1, "The number of nodes.", lower_bound=1)
    flags.DEFINE_integer("gpus_per_node", 1, "GPUs, and so tasks, on each node.", lower_bound=1)
    flags.DEFINE_integer("cpus_per_gpu", 8, "CPU cores that feed each GPU.", lower_bound=1)
    flags.DEFINE_string("time", "04:00:00", "The time limit of each turn, as sbatch writes it.")
    flags.DEFINE_integer("max_restarts", 20, "How often the job may queue itself again.", lower_bound=0)
    flags.DEFINE_multi_string("sbatch", [], "One more flag for sbatch, such as --sbatch=--partition=gpu.")
    cli.run(main)
