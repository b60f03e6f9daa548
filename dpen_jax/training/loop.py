"""The training loop."""

import logging
import time
from typing import Any, NoReturn

import numpy as np

from dpen_jax.core import hosts
from dpen_jax.core.errors import UserError
from dpen_jax.core.progress import progress_bar
from dpen_jax.training.checkpoints import Checkpoints
from dpen_jax.training.experiment import Experiment
from dpen_jax.training.logs import MetricsLog
from dpen_jax.training.signals import Stopped, StopRequest
from dpen_jax.training.step import TrainState

_log = logging.getLogger(__name__)
_MAX_NON_FINITE_IN_A_ROW = 5


class _Measures:
    """Reads each step's measures one step late, so that the devices never wait for the host."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._pending: list[dict[str, Any]] = []
        self._read: list[dict[str, Any]] = []
        self._non_finite_in_a_row = 0
        self._since = time.perf_counter()
        self.stop = False

    def add(self, measures: dict[str, Any], wait: bool) -> None:
        for value in measures.values():
            value.copy_to_host_async()
        self._pending.append(measures)
        while len(self._pending) > (0 if wait else 1):
            read = {name: np.asarray(value).item() for name, value in self._pending.pop(0).items()}
            self.stop |= read.pop("stop")
            self._non_finite_in_a_row = 0 if read["finite"] else self._non_finite_in_a_row + 1
            self._read.append(read)
        if self._non_finite_in_a_row >= _MAX_NON_FINITE_IN_A_ROW:
            raise UserError(
                f"the loss or its gradient was not finite for {self._non_finite_in_a_row} steps in a row. "
                "Those steps changed nothing.\n"
                "Train in a new --workdir with a lower train.learning_rate, or with train.precision=float32."
            )

    def summary(self) -> dict[str, float]:
        """Means over the steps since the last summary."""
        steps, self._read = self._read, []
        start, self._since = self._since, time.perf_counter()
        finite = [step for step in steps if step.pop("finite")]
        figures = {name: float(np.mean([step[name] for step in finite])) for name in (finite[0] if finite else ())}
        rate = len(steps) * self._batch_size / (self._since - start)
        return figures | {"non_finite_steps": len(steps) - len(finite), "samples_per_s": rate}


def fit(
    experiment: Experiment, state: TrainState, checkpoints: Checkpoints, log: MetricsLog | None, request: StopRequest
) -> TrainState:
    """Trains from `state` to the last step. Raises `Stopped`, after saving, if any host is asked to stop."""
    config, trainer, last = experiment.config.train, experiment.trainer, experiment.total_steps
    first = int(state.step)
    batches = experiment.training_batches.shuffled(experiment.config.seed, range(first, last), config.session_group)
    flags = {stop: trainer.stop_flags(stop) for stop in (False, True)}
    measures = _Measures(config.batch_size)
    with progress_bar("Training", initial=first, total=last, unit=" steps", disable=log is None) as bar:
        for step, batch in enumerate(batches, first + 1):
            state, step_measures = trainer.step(state, batch, flags[request.signal_number is not None])
            logs, saves = (step % every == 0 or step == last for every in (config.log_every, config.checkpoint_every))
            measures.add(step_measures, wait=logs or saves)
            figures = measures.summary() if logs else {}
            if figures:
                bar.set_postfix_str(
                    f"loss {figures.get('loss', np.nan):.4g}, {figures['samples_per_s']:.0f} samples/s", False
                )
            cost = None
            if saves and len(experiment.validation):
                cost, scores = experiment.task.validate(experiment.validation_outputs(state), experiment.validation)
                figures |= {f"validation_{name}": value for name, value in scores.items()}
            if figures and log:
                log.write(step, figures)
            if saves or measures.stop:
                if log:
                    log.publish()
                checkpoints.save(step, state, cost)
            elif logs:
                checkpoints.raise_if_failed()
            bar.update()
            if measures.stop:
                _stop(checkpoints, request, step)
    return state


def _stop(checkpoints: Checkpoints, request: StopRequest, step: int) -> NoReturn:
    checkpoints.wait()
    # No host leaves before all have saved: a scheduler would then kill the rest.
    signal_number = next(filter(None, hosts.gather(request.signal_number)))
    _log.info("\nStopped and saved at step %d. The same command resumes.", step)
    raise Stopped(signal_number)
