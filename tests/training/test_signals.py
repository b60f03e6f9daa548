import signal
import subprocess
import sys

import pytest

from dpen_jax.training.signals import Stopped, stop_requests
from tests.conftest import ROOT


def test_a_deferred_signal_stops_after_the_block_and_the_handler_is_put_back():
    before, reached = signal.getsignal(signal.SIGTERM), []
    with pytest.raises(Stopped) as stopped, stop_requests() as request:
        with request.deferred():
            # Schedulers may send it twice.
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
            reached.append("save")
        reached.append("bundle")
    assert (stopped.value.code, reached) == (143, ["save"])
    assert signal.getsignal(signal.SIGTERM) is before


def test_a_second_ctrl_c_does_not_wait_for_the_save():
    reached = []
    with pytest.raises(Stopped) as stopped, stop_requests() as request, request.deferred():
        for press in (1, 2):
            signal.raise_signal(signal.SIGINT)
            reached.append(press)
    assert (stopped.value.code, reached) == (130, [1])


def test_sigterm_while_the_command_is_starting_exits_143(tmp_path):
    config = tmp_path / "slow.py"
    config.write_text("import time\nprint('loading', flush=True)\ntime.sleep(600)\n")
    command = [sys.executable, "-m", "dpen_jax.train", f"--config={config}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        assert process.stdout.readline() == "loading\n"
        process.terminate()
    assert process.returncode == 143
