"""Stopping cleanly on SIGTERM or Ctrl-C."""

import contextlib
import signal
from collections.abc import Iterator
from types import FrameType

from dpen_jax.core.signals import handling_stop_signals


class Stopped(SystemExit):
    """The run was asked to stop. The exit code is the shell's usual one: 143 for SIGTERM."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


class StopRequest:
    """A signal stops the process at once, except within `deferred`."""

    def __init__(self) -> None:
        self._deferring = False
        self.signal_number: int | None = None

    def handle(self, signal_number: int, _frame: FrameType | None) -> None:
        impatient = signal_number == signal.SIGINT and self.signal_number is not None
        # Noted in any case: Python swallows an exception that is raised in a finaliser or a collector's callback.
        self.signal_number = signal_number
        if not self._deferring or impatient:
            raise Stopped(signal_number)

    def check(self) -> None:
        if self.signal_number:
            raise Stopped(self.signal_number)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Signals are only noted, so that the block can save first. One that it has not acted on stops afterwards."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        self.check()


@contextlib.contextmanager
def stop_requests() -> Iterator[StopRequest]:
    request = StopRequest()
    with handling_stop_signals(request.handle):
        yield request
        request.check()
