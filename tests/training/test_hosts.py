"""Two JAX processes over loopback."""

import json
import shutil
import signal
import sys
import time
from functools import partial

import numpy as np
import pytest

from dpen_jax.core.locks import locked
from tests.training import processes
from tests.training.processes import Training, cluster_flags, logged, noted_batches, saved_arrays, saved_steps


def _dawdle_beyond_the_shutdown_barrier():
    import jax

    from dpen_jax.training import finish

    jax.distributed.initialize = partial(jax.distributed.initialize, shutdown_timeout_seconds=4)
    evaluate = finish.evaluate
    finish.evaluate = lambda *arguments, **options: time.sleep(5) or evaluate(*arguments, **options)


def _forbid_media():
    def refuse(event, arguments):
        assert not (event == "open" and str(arguments[0]).endswith(".jpg")), arguments

    sys.addaudithook(refuse)


@pytest.fixture(scope="module")
def one_process(drawn_table, tmp_path_factory):
    """A run on two devices, with the batches that it saw."""
    folder = tmp_path_factory.mktemp("one")
    notes = partial(processes.note_batches, folder / "batches")
    Training(drawn_table, folder, partial(processes.devices, 2), notes).end()
    return folder


def test_two_processes_match_one_and_each_loads_only_its_share(drawn_table, one_process, gaze_run, tmp_path):
    # The second host has its own copy of the table and media, which it must not need.
    copy = shutil.copytree(drawn_table.parent, tmp_path / "copy") / drawn_table.name
    run, flags = tmp_path / "run", cluster_flags(2)
    notes = [partial(processes.note_batches, tmp_path / str(index)) for index in (0, 1)]
    leader = Training(drawn_table, run, notes[0], _dawdle_beyond_the_shutdown_barrier, flags=flags[0])
    follower = Training(copy, run, notes[1], _dawdle_beyond_the_shutdown_barrier, _forbid_media, flags=flags[1])
    assert "Report:" in leader.end()
    assert "Report:" not in follower.end()

    halves, whole = [noted_batches(tmp_path / str(index)) for index in (0, 1)], noted_batches(one_process / "batches")
    assert halves == [{step: rows[half] for step, rows in whole.items()} for half in (slice(4), slice(4, 8))]
    ours, theirs = saved_arrays(run, 60), saved_arrays(one_process, 60)
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-4, atol=1e-5, err_msg=name)
    # Nine validation rows, in batches of eight, over two processes.
    scores = logged(run, "validation_error_px")
    assert len(scores) == 2
    np.testing.assert_allclose(scores, logged(one_process, "validation_error_px"), rtol=1e-4)
    # One device sums in another order, and training soon magnifies the rounding.
    assert logged(run, "loss")[0] == pytest.approx(logged(gaze_run, "loss")[0], rel=0.02)
    assert json.loads((run / "test" / "metrics.json").read_text())["count"] == 9


def test_sigterm_to_one_process_saves_and_stops_both_and_one_device_resumes(drawn_table, one_process, tmp_path):
    run, flags = tmp_path / "run", cluster_flags(2)
    leader = Training(drawn_table, run, flags=flags[0])
    follower = Training(drawn_table, run, partial(processes.signal_at, 27, signal.SIGTERM), flags=flags[1])
    leader.end(143)
    follower.end(143)
    assert saved_steps(run) == [28]

    Training(drawn_table, run, partial(processes.note_batches, tmp_path / "batches")).end()
    expected = {step: rows for step, rows in noted_batches(one_process / "batches").items() if step > 28}
    assert noted_batches(tmp_path / "batches") == expected
    assert dict(logged(run, "loss"))[40] == pytest.approx(dict(logged(one_process, "loss"))[40], rel=0.05)


def test_hosts_build_records_they_cannot_share_and_one_that_fails_in_mid_run_ends_the_other(drawn_table, tmp_path):
    hosts = []
    for index, (flags, mishaps) in enumerate(zip(cluster_flags(2), ([], [partial(processes.fail_at, 5)]), strict=True)):
        (disk := tmp_path / str(index)).mkdir()
        hosts.append(Training(drawn_table, tmp_path / "run", *mishaps, flags=flags, cwd=disk, data__records_dir="own"))
    assert "error: process 1: this host lost its disk." in hosts[0].end(1)
    assert "error: this host lost its disk." in hosts[1].end(1)
    assert len(list(tmp_path.glob("*/own/*/dpog/gaze/1.0.0"))) == 2


def test_a_leader_that_fails_before_the_first_step_ends_the_other(drawn_table, tmp_path):
    with locked(tmp_path / ".lock", wait=False):
        leader, follower = (Training(drawn_table, tmp_path, flags=flags) for flags in cluster_flags(2))
        assert "error: another run is writing" in leader.end(1)
        assert "error: process 0: another run is writing" in follower.end(1)


def test_a_run_folder_that_is_not_shared_is_refused(drawn_table, tmp_path):
    hosts = []
    for index, flags in enumerate(cluster_flags(2)):
        (tmp_path / str(index)).mkdir()
        hosts.append(Training(drawn_table, "run", flags=flags, cwd=tmp_path / str(index)))
    for host in hosts:
        assert "process 1 does not see the files that process 0 writes in run" in host.end(1)


def test_hosts_with_different_configs_are_refused(drawn_table, tmp_path):
    hosts = [Training(drawn_table, tmp_path, flags=flags, seed=seed) for seed, flags in enumerate(cluster_flags(2))]
    for host in hosts:
        assert "processes 0 and 1 have different configs" in host.end(1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--process_count=2"], "need --coordinator"),
        (["--coordinator=127.0.0.1", "--process_count=2", "--process_index=0"], "HOST:PORT"),
        (["--coordinator=127.0.0.1:1", "--process_count=2", "--process_index=2"], "--process_index from 0"),
    ],
)
def test_bad_cluster_flags_are_named(drawn_table, tmp_path, flags, message):
    assert message in Training(drawn_table, tmp_path, flags=flags).end(1)
