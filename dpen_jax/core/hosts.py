"""Agreement among the processes of a run, outside compiled programs. With one process it all costs nothing.

Messages go through JAX's coordination service. Collectives would not do: they time out while a host builds records,
and no signal interrupts them.
"""

import contextlib
import itertools
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax

# JAX has no public way to its key-value store; Orbax reaches it in the same way.
from jax._src.distributed import global_state

from dpen_jax.core.errors import UserError

_FAILURES = "dpen_jax/failures"
_LONGEST_POLL_S = 1.0
# How long a host may take to notice another's failure and unwind, before it is taken to be stuck in a collective.
_GRACE_S = 3.0
_rounds = itertools.count()


def leads() -> bool:
    return jax.process_index() == 0


def gather(value: Any = None) -> list[Any]:
    """Every process's JSON value, in order. Waits for as long as it takes, unless a process fails."""
    if jax.process_count() == 1:
        return [json.loads(json.dumps(value))]
    topic = f"dpen_jax/round-{next(_rounds)}"
    _post(topic, value)
    pause_s = 0.01
    while len(values := _posted(topic)) < jax.process_count():
        if failure := _others_failure():
            raise failure
        time.sleep(pause_s)
        pause_s = min(1.5 * pause_s, _LONGEST_POLL_S)
    return [values[index] for index in range(len(values))]


def from_leader(action: Callable[[], Any]) -> Any:
    """Runs `action` on process 0 alone, and gives its JSON result to all."""
    return gather(action() if leads() else None)[0]


def check_same(value: Any, what: str) -> None:
    values = gather(value)
    if others := [index for index, other in enumerate(values) if other != values[0]]:
        raise UserError(f"processes 0 and {others[0]} have different {what}. Give every host the same.")


@contextlib.contextmanager
def failing_together() -> Iterator[None]:
    """If the block ends early on one process, it ends on all, with the same message and exit code."""
    if jax.process_count() == 1:
        yield
        return
    left, exiting = threading.Event(), threading.Lock()
    threading.Thread(target=_exit_if_stuck, args=(left, exiting), daemon=True).start()
    try:
        yield
        # JAX's own barrier at exit gives up after five minutes, and process 0 may have much more to do.
        gather()
    except BaseException as error:
        # The service is gone if process 0 was killed.
        with exiting, contextlib.suppress(jax.errors.JaxRuntimeError):
            left.set()
            if not _others_failure():
                _post(_FAILURES, error.code if isinstance(error, SystemExit) else str(error) or repr(error))
        raise
    finally:
        left.set()


def _exit_if_stuck(left: threading.Event, exiting: threading.Lock) -> None:
    failure = None
    while not left.wait(_GRACE_S if failure else _LONGEST_POLL_S):
        with exiting, contextlib.suppress(jax.errors.JaxRuntimeError):
            if left.is_set():
                return
            if failure is None:
                failure = _others_failure()
                continue
            if isinstance(failure, UserError):
                print(f"error: {failure}", file=sys.stderr, flush=True)
            try:
                jax.distributed.shutdown()
            finally:
                os._exit(failure.code if isinstance(failure, SystemExit) else 1)  # type: ignore[arg-type]


def _others_failure() -> SystemExit | UserError | None:
    for index, failure in sorted(_posted(_FAILURES).items()):
        return SystemExit(failure) if isinstance(failure, int) else UserError(f"process {index}: {failure}")
    return None


def _post(topic: str, value: Any) -> None:
    client: Any = global_state.client
    client.key_value_set(f"{topic}/{jax.process_index()}", json.dumps(value))


def _posted(topic: str) -> dict[int, Any]:
    client: Any = global_state.client
    return {int(key.rpartition("/")[2]): json.loads(value) for key, value in client.key_value_dir_get(topic)}
