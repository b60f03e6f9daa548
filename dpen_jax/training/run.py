"""A whole training run: records, training, the bundle, and the score on the test split."""

import contextlib
import logging

from etils import epath

from dpen_jax.core import hosts
from dpen_jax.core.buckets import configure_bucket_client
from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.core.identity import rows_fingerprint
from dpen_jax.models.bundle import FOLDER_IN_RUN
from dpen_jax.models.hardware import keep_compiled_programs
from dpen_jax.models.heap import return_freed_memory, reuse_freed_memory
from dpen_jax.training.checkpoints import Checkpoints
from dpen_jax.training.experiment import Experiment
from dpen_jax.training.logs import MetricsLog
from dpen_jax.training.loop import fit
from dpen_jax.training.run_folder import CHECKPOINTS, claim
from dpen_jax.training.signals import StopRequest, stop_requests
from dpen_jax.training.starting_weights import starting_weights
from dpen_jax.training.step import TrainState

_log = logging.getLogger(__name__)


def train(config: Config, workdir: PathLike) -> epath.Path:
    """Trains, or resumes what is in `workdir`, and returns the bundle's folder.

    The bundle holds the checkpoint that did best on validation, or the last if there are no validation rows.
    On SIGTERM or Ctrl-C it saves and raises SystemExit. In a cluster, every process makes this call.
    """
    if not config.data.table:
        raise UserError("the config names no frames table. Add --config.data.table=frames.csv.")
    configure_bucket_client()
    keep_compiled_programs(config.train.compilation_cache)
    reuse_freed_memory()
    # An earlier run's sample cache would otherwise shrink this one's.
    return_freed_memory()
    folder = epath.Path(workdir)
    with stop_requests() as request, hosts.failing_together():
        table = read_frames_table(config.data.table)
        with claim(folder, config, rows_fingerprint(table)):
            experiment = Experiment(config, table)
            state = _train_to_best(experiment, folder, request)
            # Not before: it brings in evaluation and its charts, which would delay the first step.
            from dpen_jax.training.finish import finish

            finish(experiment, state, folder)
    return folder / FOLDER_IN_RUN


def _train_to_best(experiment: Experiment, folder: epath.Path, request: StopRequest) -> TrainState:
    config, trainer = experiment.config, experiment.trainer
    with contextlib.ExitStack() as stack:
        checkpoints = Checkpoints(folder / CHECKPOINTS, config.train.keep_checkpoints, trainer.abstract_state)
        stack.callback(checkpoints.close)
        state = checkpoints.latest()
        if state is None:
            weights = starting_weights(config, experiment.zones)
            # A download may keep one host for longer than the others would wait in a collective.
            hosts.gather()
            state = trainer.start(weights)
            del weights
        step = int(state.step)
        if step > experiment.total_steps:
            raise UserError(f"{folder} is at step {step}, beyond train.steps or train.epochs. Raise that.")
        if step:
            _log.info("Resuming from step %d of %d.", step, experiment.total_steps)
        log = stack.enter_context(contextlib.closing(MetricsLog(folder, step))) if hosts.leads() else None
        with request.deferred():
            state = fit(experiment, state, checkpoints, log, request)
            checkpoints.wait()
            hosts.gather()
        return checkpoints.best(state)
