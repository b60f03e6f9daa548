"""Trains on this machine's NVIDIA GPUs: all of them, or those named.

  python -m launch.local --gpus 0 --config dpen --config.data.table=frames.csv --workdir runs/dpen

Unlike plain dpen_jax.train, it never falls back to the CPU.
"""

import os
import sys
from collections.abc import Sequence

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError
from launch import job as job_flags
from launch.job import Job
from launch.shell import Shell


def train_on_gpus(job: Job, gpus: Sequence[str], shell: Shell) -> None:
    """Becomes the training process, so that signals and the exit code need no passing on."""
    # A scheduler or container may have granted only some of the machine's GPUs.
    granted = [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu]
    visible = granted or _installed_gpus(shell, assumed=gpus or ["0"])
    if not visible:
        raise UserError("nvidia-smi lists no GPU. To train on the CPU, run python -m dpen_jax.train.")
    if not set(gpus) <= set(visible) or len(set(gpus)) < len(gpus):
        raise UserError(f"--gpus is {','.join(gpus)}. Choose among {','.join(visible)}, each at most once.")
    job.check(devices=len(gpus or visible))
    settings = ["JAX_PLATFORMS=cuda,cpu"]
    if gpus:
        settings.append(f"CUDA_VISIBLE_DEVICES={','.join(gpus)}")
    if gpus and not granted:
        # CUDA numbers GPUs fastest first, unless told to agree with nvidia-smi.
        settings.append("CUDA_DEVICE_ORDER=PCI_BUS_ID")
    command = ["env", *settings, sys.executable, *job.arguments(distributed=False)]
    if shell.dry_run:
        shell.run(command)
    else:
        os.execvp(command[0], command)


def _installed_gpus(shell: Shell, assumed: Sequence[str]) -> list[str]:
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    return shell.read(query, in_dry_run=" ".join(assumed)).split()


def main() -> None:
    train_on_gpus(Job.from_flags(), flags.FLAGS.gpus, Shell(job_flags.DRY_RUN.value))


if __name__ == "__main__":
    flags.adopt_module_key_flags(job_flags)
    flags.DEFINE_list("gpus", [], "The GPUs to use, as nvidia-smi numbers them: 0, or 0,1. By default, all.")
    cli.run(main)
