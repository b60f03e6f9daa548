"""Runs a command as a user would, and measures it from outside."""

import dataclasses
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence

from dpen_jax.core.errors import UserError

_MAX_RSS_BYTES = 1 if sys.platform == "darwin" else 1024
_POLL_S = 0.1


@dataclasses.dataclass(frozen=True)
class Cost:
    wall_s: float
    # Of the largest single process.
    peak_mib: float
    output: str


def run_module(
    arguments: Sequence[object], environment: Mapping[str, str] | None = None, until: Callable[[], bool] | None = None
) -> Cost:
    """`python -m` with these arguments, start-up included. It is killed as soon as `until()` holds."""
    command = [sys.executable, "-m", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env={**os.environ, **(environment or {})})
        try:
            # Unlike Popen.wait, this also gives the memory that the process used.
            while not (ended := os.wait4(process.pid, os.WNOHANG if until else 0))[0]:
                time.sleep(_POLL_S)
                if until and until():
                    os.kill(process.pid, signal.SIGKILL)
        except BaseException:
            # Left running, it would keep the accelerator. Killed outright, it would leave its own workers.
            process.terminate()
            process.wait()
            raise
        _, status, usage = ended
        wall_s, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode and not (until and until()):
            raise UserError(f"`python {' '.join(command[1:])}` failed: {errors.read().strip()[-500:]}")
        return Cost(round(wall_s, 2), round(usage.ru_maxrss * _MAX_RSS_BYTES / 2**20), output.read())
