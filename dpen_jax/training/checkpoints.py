"""Orbax checkpoints: the latest few, and the best on validation."""

import logging
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import jax
import orbax.checkpoint as ocp
from etils import epath
from jax.experimental import multihost_utils

from dpen_jax.core.errors import UserError
from dpen_jax.training.step import TrainState

_log = logging.getLogger(__name__)


class Checkpoints:
    """Saves finish in the background, and older checkpoints are deleted only after they have."""

    def __init__(self, folder: epath.Path, keep: int, abstract_state: TrainState) -> None:
        self._folder, self._abstract_state = folder, abstract_state
        policies = ocp.checkpoint_managers
        best = policies.BestN(get_metric_fn=_cost, reverse=True, n=1, keep_checkpoints_without_metrics=False)
        options = ocp.CheckpointManagerOptions(
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(keep), best]),
            best_fn=_cost,
            best_mode="min",
            cleanup_tmp_directories=True,
        )
        self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, step: int, state: TrainState, validation_cost: float | None) -> None:
        scored = validation_cost is not None and math.isfinite(validation_cost)
        with self._explaining_failure():
            metrics = {"cost": validation_cost} if scored else None
            self._manager.save(step, args=ocp.args.StandardSave(state._asdict()), metrics=metrics, force=True)

    def latest(self) -> TrainState | None:
        """The newest state that can be read. Damaged checkpoints are set aside, not deleted."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        for count, step in enumerate(steps):
            if (state := self._read(step)) is not None:
                self._set_aside(steps[:count])
                return state
        if steps:
            raise UserError(f"no checkpoint in {self._folder} can be read. Restore one, or choose another --workdir.")
        return None

    def best(self) -> TrainState | None:
        self.wait()
        step = self._manager.best_step()
        return None if step is None else self._read(step)

    def wait(self) -> None:
        with self._explaining_failure():
            self._manager.wait_until_finished()

    def close(self) -> None:
        with self._explaining_failure():
            self._manager.close()

    def _read(self, step: int) -> TrainState | None:
        try:
            return TrainState(
                **self._manager.restore(step, args=ocp.args.StandardRestore(self._abstract_state._asdict()))
            )
        except Exception as error:
            _log.warning("The checkpoint of step %d cannot be read: %s", step, _first_line(error))
            return None

    def _set_aside(self, steps: list[int]) -> None:
        if not steps:
            return
        multihost_utils.sync_global_devices("damaged checkpoints found")
        if jax.process_index() == 0:
            for step in steps:
                (self._folder / str(step)).rename(
                    self._folder.parent / f"damaged-checkpoint-{step}-{uuid.uuid4().hex[:6]}"
                )
        multihost_utils.sync_global_devices("damaged checkpoints set aside")
        self._manager.reload()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise UserError(
                f"cannot save a checkpoint in {self._folder}: {_first_line(error)}\n"
                "Earlier checkpoints are intact. Free some space and run the same command."
            ) from error


def _cost(metrics: dict[str, float]) -> float:
    return metrics["cost"]


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
