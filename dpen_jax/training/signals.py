"""Stopping cleanly on SIGTERM or Ctrl-C."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


class Stopped(SystemExit):
    """The run was asked to stop. The exit code is the shell's usual one: 143 for SIGTERM."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


class StopRequest:
    """Stops at once until `deferred` is set; then it only notes the signal, so that the loop can save first."""

    def __init__(self) -> None:
        self.deferred = False
        self.signal_number: int | None = None

    def handle(self, signal_number: int, _frame: FrameType | None) -> None:
        impatient = signal_number == signal.SIGINT and self.signal_number is not None
        if not self.deferred or impatient:
            raise Stopped(signal_number)
        self.signal_number = signal_number

    def resume(self) -> None:
        """Ends the deferral, and acts on a signal that came too late for the loop to see."""
        self.deferred = False
        if self.signal_number:
            raise Stopped(self.signal_number)


@contextlib.contextmanager
def stop_requests() -> Iterator[StopRequest]:
    request = StopRequest()
    # Only the main thread may set handlers.
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, request.handle) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
