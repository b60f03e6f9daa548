"""Whatever ends a run, the same command finishes it with the very same weights."""

import shutil
import signal
from functools import partial

import pytest

from tests.training import processes
from tests.training.processes import Training, assert_same_result, logged, saved_arrays, saved_steps


@pytest.fixture(scope="module")
def _stopped(drawn_table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    output = Training(drawn_table, folder, partial(processes.signal_at, 14, signal.SIGTERM)).end(143)
    assert "Stopped and saved at step 15" in output
    return folder


@pytest.fixture
def stopped(_stopped, tmp_path):
    """A run that SIGTERM stopped at step 15, part way through an epoch and between two log lines."""
    return shutil.copytree(_stopped, tmp_path / "run")


def test_sigterm_and_then_sigkill_during_a_save_change_nothing(stopped, drawn_table, gaze_run):
    assert saved_steps(stopped) == [15]
    assert not (stopped / "bundle").exists()

    Training(drawn_table, stopped, partial(processes.kill_while_saving, 30)).end(-signal.SIGKILL)
    assert saved_steps(stopped) == [15]
    assert list(stopped.glob("checkpoints/30*/default/manifest.ocdbt"))

    assert "Resuming from step 15" in Training(drawn_table, stopped).end()
    assert_same_result(stopped, gaze_run)
    assert sorted(folder.name for folder in (stopped / "checkpoints").iterdir()) == ["15", "30", "60"]


def test_a_full_disk_and_then_a_truncated_checkpoint_change_nothing(stopped, drawn_table, gaze_run):
    full = partial(processes.fill_disk_at, 20, 20_000)
    output = Training(drawn_table, stopped, full, train__keep_checkpoints=1).end(1)
    assert f"error: cannot save a checkpoint in {stopped}" in output
    assert saved_steps(stopped) == [15]

    Training(drawn_table, stopped, partial(processes.signal_at, 25, signal.SIGINT)).end(130)
    assert saved_steps(stopped) == [15, 26]
    largest = max(stopped.glob("checkpoints/26/default/ocdbt*/d/*"), key=lambda file: file.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:1000])

    output = Training(drawn_table, stopped).end()
    assert "The checkpoint of step 26 is damaged" in output
    assert "Resuming from step 15" in output
    assert_same_result(stopped, gaze_run)


def test_steps_that_are_not_finite_change_nothing_and_five_in_a_row_stop_the_run(stopped, drawn_table):
    spoiled = partial(processes.not_finite_at, {16, 17, 18, 19, 22, 23, 24, 25, 26})
    output = Training(drawn_table, stopped, spoiled, train__checkpoint_every=19, train__log_every=1).end(1)
    assert "error: the loss or its gradient was not finite for 5 steps in a row" in output
    assert [step for step, _ in logged(stopped, "loss")] == [10, 20, 21]
    assert logged(stopped, "non_finite_steps")[-1] == (25, 1)

    before, after = saved_arrays(stopped, 15), saved_arrays(stopped, 19)
    assert any("statistics" in name for name in before)
    assert [name for name in before if before[name].tobytes() != after[name].tobytes()] == ["['step']"]
