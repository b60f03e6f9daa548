"""gs:// paths, through the real clients, against a stand-in bucket. No process here has a route beyond loopback."""

import json
import os
import signal
import time

import pytest

from tests.drawn_table import tiny_flags
from tests.training.fake_bucket import served_bucket

_TABLE = "gs://bucket/data/frames.csv"
_TRAIN = """
import runpy, signal, sys
from tests.training import processes
{}
runpy.run_module("dpen_jax.train", run_name="__main__", alter_sys=True)
"""
_HOLD = """
import sys, time
from dpen_jax.core import locks
locks._RENEW_EVERY_S, locks._EXPIRY_S, locks._POLL_S = 0.1, float(sys.argv[2]), 0.05
try:
    with locks.locked(sys.argv[1], wait=False):
        print("held", flush=True)
        time.sleep(float(sys.argv[3]))
except (locks.Locked, OSError) as error:
    print(type(error).__name__)
"""


@pytest.fixture
def bucket(tmp_path_factory, drawn_table, gaze_run):
    """Holds the drawn table. `gaze_run` has fetched the face models, which cannot be done from inside."""
    with served_bucket(tmp_path_factory.mktemp("bucket")) as bucket:
        if bucket is None:
            pytest.skip("needs unshare, ip and the right to make a network namespace")
        for file in drawn_table.parent.rglob("*.*"):
            bucket.file(f"data/{file.relative_to(drawn_table.parent)}").write_bytes(file.read_bytes())
        yield bucket


def finish(process, code=0):
    try:
        output = process.communicate(timeout=500)[0]
    finally:
        process.kill()
    assert process.returncode == code, output
    assert "Traceback" not in output, output
    return output


def test_two_hosts_stop_and_one_resumes_with_everything_in_a_bucket(bucket, gaze_run):
    places = {"data__records_dir": "gs://bucket/records", "train__compilation_cache": "gs://bucket/compiled"}
    flags = [*tiny_flags("dpen_small", _TABLE, **places, train__keep_checkpoints=1), "--workdir=gs://bucket/run"]
    cluster = [*flags, "--coordinator=127.0.0.1:4000", "--process_count=2"]
    leader = bucket.start("-m", "dpen_jax.train", *cluster, "--process_index=0")
    stopping = _TRAIN.format("processes.signal_at(33, signal.SIGTERM)")
    follower = bucket.start("-c", stopping, *cluster, "--process_index=1")
    assert "Writing records" in finish(leader, 143)
    assert "Writing records" not in finish(follower, 143)
    assert not bucket.file("run/.lock").exists()
    assert bucket.keys("compiled/")

    # A save that was killed has no commit mark, and the newest whole one is cut short.
    bucket.file("run/checkpoints/60/default/_sharding").write_text("{")
    arrays = map(bucket.file, bucket.keys("run/checkpoints/34/default/ocdbt.process_1/d/"))
    max(arrays, key=lambda file: file.stat().st_size).write_bytes(b"cut")
    output = finish(bucket.start("-m", "dpen_jax.train", *flags))
    assert "The checkpoint of step 34 is damaged" in output
    assert "Resuming from step 30" in output
    assert "Writing records" not in output

    lines = [json.loads(line) for line in bucket.file("run/metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines] == [10, 20, 30, 40, 50, 60]
    local = json.loads((gaze_run / "metrics.jsonl").read_text().splitlines()[0])
    assert lines[0]["loss"] == pytest.approx(local["loss"], rel=0.02)
    best = min((line["validation_error_px"], line["step"]) for line in lines if "validation_error_px" in line)[1]
    assert {key.split("/")[2] for key in bucket.keys("run/checkpoints/")} == {str(best), "60"}
    assert json.loads(bucket.file("run/bundle/bundle.json").read_text())["provenance"]["step"] == best
    assert json.loads(bucket.file("run/test/metrics.json").read_text())["count"] == 9
    assert len(bucket.keys("run/test/")) == 3
    assert len(bucket.keys("run/tensorboard/events")) == 2


def test_records_in_a_bucket_are_marked_complete_last_and_a_damaged_set_is_rebuilt(bucket):
    build = ["-m", "tfds_dpog", f"--table={_TABLE}", "--data_dir=gs://bucket/sets", "--builder_config=cropped"]
    assert "27 train, 9 validation, 9 test records in gs://bucket/sets" in finish(bucket.start(*build))
    keys = sorted(bucket.keys("sets/"), key=lambda key: bucket.file(key).stat().st_mtime_ns)
    assert keys[-1] == "sets/dpog/cropped/1.0.0/dataset_info.json"
    bucket.file(keys[0]).unlink()
    assert "Writing records" in finish(bucket.start(*build))
    assert bucket.keys("sets/") == sorted(keys)


def test_a_lock_in_a_bucket_refuses_a_rival_and_outlives_no_holder(bucket):
    def hold(expiry_s, for_s, url="gs://bucket/run/.lock"):
        return bucket.start("-c", _HOLD, url, expiry_s, for_s)

    first = hold(60, 600)
    try:
        assert "held\n" in first.stdout
        assert finish(hold(60, 0)).endswith("Locked\n")
        # A frozen holder is like a dead one, until it wakes.
        os.kill(first.pid, signal.SIGSTOP)
        time.sleep(0.2)
        assert finish(hold(0.5, 0)).endswith("held\n")
        os.kill(first.pid, signal.SIGCONT)
        assert "another process has taken" in finish(first, 1)
    finally:
        first.kill()
    assert bucket.keys("run/") == []
    assert finish(hold(60, 0, "gs://bucket/forbidden/.lock")).endswith("OSError\n")
    assert finish(hold(60, 0, "gs://misspelt/run/.lock")).endswith("OSError\n")
