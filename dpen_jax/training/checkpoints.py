"""Orbax checkpoints: the latest few, and the best on validation."""

import contextlib
import functools
import json
import logging
import math
import sys
import uuid
from collections.abc import Iterator

import orbax.checkpoint as ocp
import tensorstore
from etils import epath

from dpen_jax.core import hosts
from dpen_jax.core.buckets import absolute
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import is_remote
from dpen_jax.training.step import TrainState

_log = logging.getLogger(__name__)
_REQUIRED_JSON = ("_CHECKPOINT_METADATA", "default/_METADATA")
_OTHER_JSON = ("metrics/metrics", "default/_sharding", "default/array_metadatas/process_*")


class Checkpoints:
    """Saves finish in the background, and older checkpoints are deleted only after they have.

    Every host must make the same calls. Damaged checkpoints are set aside on opening, not deleted.
    """

    def __init__(self, folder: epath.Path, keep: int, abstract_state: TrainState) -> None:
        self._folder, self._abstract_state = absolute(folder), abstract_state
        _quiet_orbax()
        # One host decides: each restores only its own part, so they could disagree, and then wait for each other.
        hosts.from_leader(lambda: _set_aside_damaged(self._folder))
        policies = ocp.checkpoint_managers
        best = policies.BestN(get_metric_fn=_cost, reverse=True, n=1, keep_checkpoints_without_metrics=False)
        options = ocp.CheckpointManagerOptions(
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(keep), best]),
            best_fn=_cost,
            best_mode="min",
            cleanup_tmp_directories=True,
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def save(self, step: int, state: TrainState, validation_cost: float | None) -> None:
        scored = validation_cost is not None and math.isfinite(validation_cost)
        with self._explaining_failure():
            metrics = {"cost": validation_cost} if scored else None
            self._manager.save(step, args=ocp.args.StandardSave(state._asdict()), metrics=metrics, force=True)

    def latest(self) -> TrainState | None:
        step = self._manager.latest_step()
        return None if step is None else self._restore(step)

    def best(self, last: TrainState) -> TrainState:
        """The saved state that did best on validation, or else `last`."""
        self.wait()
        step = self._manager.best_step()
        if step is None or step == int(last.step):
            return last
        if problem := hosts.from_leader(lambda: _damage(self._folder / str(step), read_arrays=True)):
            _log.warning("The best checkpoint, of step %d, is damaged (%s). Using the last step.", step, problem)
            return last
        return self._restore(step)

    def raise_if_failed(self) -> None:
        """Reports a background save that has failed, without waiting for one that is under way."""
        if not self._manager.is_saving_in_progress():
            self.wait()

    def wait(self) -> None:
        with self._explaining_failure():
            self._manager.wait_until_finished()

    def close(self) -> None:
        with self._explaining_failure():
            self._manager.close()

    def _restore(self, step: int) -> TrainState:
        try:
            fields = self._manager.restore(step, args=ocp.args.StandardRestore(self._abstract_state._asdict()))
        except Exception as error:  # Orbax wraps some errors in a plain Exception.
            raise UserError(
                f"cannot restore {self._folder / str(step)}: {_first_line(error)}\n"
                "If that happens again, move it away to resume from the checkpoint before."
            ) from error
        return TrainState(**fields)

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise UserError(
                f"cannot save a checkpoint in {self._folder}: {_first_line(error)}\n"
                "Earlier checkpoints are intact. Free some space and run the same command."
            ) from error


@functools.cache
def _quiet_orbax() -> None:
    """A failed save is reported once, by us. Orbax adds a traceback for each thread, and TensorStore for each array."""

    def worth_showing(record: logging.LogRecord) -> bool:
        return "orbax" not in record.pathname or not (record.exc_info or "tracked_metric" in str(record.msg))

    logging.getLogger("absl").addFilter(worth_showing)
    show = sys.unraisablehook
    sys.unraisablehook = lambda failure: None if str(failure.exc_value) == "Event loop is closed" else show(failure)


def _set_aside_damaged(folder: epath.Path) -> None:
    """Orbax reads every checkpoint's metadata, and we then need the newest one's arrays."""
    if not folder.exists():
        return
    steps = sorted(ocp.step.standard_name_format().find_all(folder), key=lambda found: -found.step)
    damaged: dict[epath.Path, str] = {}
    for newer, found in enumerate(steps):
        if problem := _damage(found.path, read_arrays=len(damaged) == newer):
            damaged[found.path] = problem
    if damaged and len(damaged) == len(steps):
        raise UserError(
            f"no checkpoint in {folder} can be read ({damaged[steps[0].path]}).\n"
            "Restore one, or move that folder away to start again."
        )
    for path, problem in damaged.items():
        aside = path.rename(folder.parent / f"damaged-checkpoint-{path.name}-{uuid.uuid4().hex[:6]}")
        _log.warning("The checkpoint of step %s is damaged (%s). It is now %s.", path.name, problem, aside)


def _damage(checkpoint: epath.Path, read_arrays: bool) -> str | None:
    """What is cut short or missing, if anything."""
    others = [file for pattern in _OTHER_JSON for file in checkpoint.glob(pattern)]
    for file in [checkpoint / name for name in _REQUIRED_JSON] + others:
        try:
            json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):
            return f"{file.name} is missing or cut short"
    if not read_arrays:
        return None
    arrays = f"{checkpoint}/default/"
    base = arrays if is_remote(arrays) else {"driver": "file", "path": arrays}
    try:
        store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result()
        keys = store.list().result()
        complete = keys and all(store.read(key).result().value for key in keys)
    except ValueError:
        complete = False
    return None if complete else "its arrays are missing or cut short"


def _cost(metrics: dict[str, float]) -> float:
    return metrics["cost"]


def _first_line(error: Exception) -> str:
    # TensorStore ends its messages with bracketed details.
    return (str(error).strip() or type(error).__name__).splitlines()[0].split(" [")[0][:400]
