"""Trains a model, or resumes the run in --workdir.

  python -m dpen_jax.train --config configs/dpen.py --config.data.table=frames.csv --workdir RUN

--config.a.b=v overrides any field of the config; docs/training.md lists them.
"""

import gc
from pathlib import Path

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError
from dpen_jax.training.signals import stop_requests

_CONFIG = flags.DEFINE_string("config", None, "A config file, or the name of a shipped one.", required=True)
_WORKDIR = flags.DEFINE_string("workdir", None, "The run folder. Default: runs/<config name>.")
_DISTRIBUTED = flags.DEFINE_bool("distributed", False, "Join the Cloud TPU, SLURM or Kubernetes job that runs this.")
_COORDINATOR = flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, to form a cluster by hand.")
_PROCESS_COUNT = flags.DEFINE_integer("process_count", None, "With --coordinator: how many processes there are.")
_PROCESS_INDEX = flags.DEFINE_integer("process_index", None, "With --coordinator: which one this is, from 0.")


def main() -> None:
    if not _COORDINATOR.value and (_PROCESS_COUNT.present or _PROCESS_INDEX.present):
        raise UserError("--process_count and --process_index need --coordinator.")
    # What the imports make lives to the end, and the collector would look through it again and again.
    gc.disable()
    # The imports take seconds, and a SIGTERM during them should also exit 143.
    with stop_requests():
        from dpen_jax.core.config_files import load_config

        config = load_config(_CONFIG.value, cli.config_overrides())

        from dpen_jax.training.mesh import join_cluster
        from dpen_jax.training.run import train
    gc.freeze()
    gc.enable()

    if _DISTRIBUTED.value or _COORDINATOR.value:
        join_cluster(_COORDINATOR.value, _PROCESS_COUNT.value, _PROCESS_INDEX.value)
    train(config, _WORKDIR.value or Path("runs", Path(_CONFIG.value).stem))


if __name__ == "__main__":
    cli.run(main)
