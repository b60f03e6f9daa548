"""Sees a run through on Cloud TPU: gets a slice, trains, starts again after preemption, and releases the slice."""

import enum
import logging

from dpen_jax.core.errors import UserError
from dpen_jax.core.name_lists import counted
from launch.job import SAVED_AND_STOPPED, Job
from launch.shell import CommandFailedError
from launch.tpu_slice import ABSENT, ACTIVE, RELEASED, Slice, SliceRequest
from launch.tpu_workers import Workers

_log = logging.getLogger(__name__)
_MAX_FAILED_POLLS = 10


class _Outcome(enum.Enum):
    FINISHED = enum.auto()
    FAILED = enum.auto()
    INTERRUPTED = enum.auto()
    STOPPED = enum.auto()


def train_to_the_end(job: Job, tpu: Slice, request: SliceRequest, *, max_restarts: int, keep: bool) -> None:
    """Training goes on if this process ends; calling it again takes up the watch."""
    job, workers = job.for_cloud(request.chips), Workers(tpu)
    try:
        for restarts in range(max_restarts + 1):
            if restarts:
                _log.warning("The run was interrupted. Restart %d of at most %d.", restarts, max_restarts)
            if (outcome := _attempt(job, tpu, request, workers)) != _Outcome.INTERRUPTED:
                break
        if outcome == _Outcome.FAILED:
            workers.show_errors()
    except (CommandFailedError, KeyboardInterrupt):
        _log.warning("If %s exists, it is still billed. Run this again to carry on, or use `delete`.", tpu.name)
        raise
    if outcome == _Outcome.STOPPED:
        _log.warning("Someone stopped the run or deleted %s. If the slice exists, it is still billed.", tpu.name)
        return
    if not keep:
        tpu.delete()
    if outcome == _Outcome.FAILED:
        raise UserError("training failed; the end of its log is above. Its checkpoints are kept.")
    if outcome == _Outcome.INTERRUPTED:
        limit = counted(max_restarts, "restart")
        raise UserError(f"gave up after {limit} (--max_restarts). The same command resumes the run.")


def _attempt(job: Job, tpu: Slice, request: SliceRequest, workers: Workers) -> _Outcome:
    tpu.acquire(request)
    try:
        states = set(workers.states())
        if "running" not in states:
            workers.set_up()
        # A run that only some hosts still have is ending, and the others must not begin a new one.
        if "running" not in states or states == {"running"}:
            workers.start(job)
    except CommandFailedError:
        if lost := _lost(tpu, wait=True):
            return lost
        raise
    _log.info("Training on %s. `logs` follows it.", tpu.name)
    return _watch(tpu, workers)


def _watch(tpu: Slice, workers: Workers) -> _Outcome:
    failed_polls = 0
    while True:
        tpu.shell.sleep(tpu.poll_s)
        try:
            if outcome := _lost(tpu) or _ended(tpu, workers):
                return outcome
            failed_polls = 0
        except CommandFailedError as error:
            failed_polls += 1
            if failed_polls == _MAX_FAILED_POLLS:
                raise
            _log.warning("No answer; trying again. %s", error)


def _ended(tpu: Slice, workers: Workers) -> _Outcome | None:
    states = set(workers.states(in_dry_run="0"))
    if states == {"0"}:
        return _Outcome.FINISHED
    if states <= {"0", "running"}:
        return None
    if "stopped" in states:
        return _Outcome.STOPPED
    # When one host is taken away the others crash, and the slice's state may say so only later.
    if lost := _lost(tpu, wait=True):
        return lost
    workers.stop()
    # A host that is idle has rebooted; one that is bare has been replaced.
    return _Outcome.INTERRUPTED if states & {str(SAVED_AND_STOPPED), "idle", "bare"} else _Outcome.FAILED


def _lost(tpu: Slice, wait: bool = False) -> _Outcome | None:
    if wait:
        tpu.shell.sleep(tpu.poll_s)
    if (state := tpu.state()) == ACTIVE:
        return None
    return _Outcome.STOPPED if state in (ABSENT, RELEASED, "DELETING") else _Outcome.INTERRUPTED
