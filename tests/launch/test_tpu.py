import shlex
import time

import pytest

SLICE = ["--name=dpen", "--zone=us-west4-a", "--project=p", "--poll_s=0.05"]
DATA = ["--config.data.table=gs://b/frames.csv", "--config.data.records_dir=gs://b/records"]
JOB = [*SLICE, "--accelerator_type=v5litepod-8", "--config=dpen", "--workdir=gs://b/run", *DATA]


def provisioning(cloud):
    return [call[3] for call in cloud.calls("gcloud") if call[3] in ("create", "delete")]


def start_and_wait(cloud):
    cloud.plan(endings=["wait", 0], queue=["ACTIVE"])
    for action in ("create", "setup", "start"):
        cloud.launch("tpu", action, *JOB)
    deadline = time.monotonic() + 30
    while len(list(cloud.folder.glob("joined-0-*"))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_train_recreates_a_preempted_slice_resumes_and_releases_it(cloud, awkward):
    cloud.plan(endings=["SERVICE", 0])
    cloud.launch("tpu", "train", *JOB, "--spot", f"--workdir=gs://b/{awkward}")
    assert provisioning(cloud) == ["create", "delete", "create", "delete"]
    assert all("--spot" in call for call in cloud.calls("gcloud") if call[3] == "create")
    expected = ["-m", "dpen_jax.train", "--config=dpen", f"--workdir=gs://b/{awkward}", *DATA, "--distributed"]
    assert cloud.calls("train") == [expected] * 4


def test_a_run_that_saved_on_sigterm_restarts_on_the_same_slice_up_to_the_limit(cloud):
    cloud.plan(endings=[143, 143, 0], queue=["ACTIVE"])
    result = cloud.launch("tpu", "train", *JOB, "--max_restarts=1", code=1)
    assert "gave up after 1 restart " in result.stderr
    assert len(cloud.calls("train")) == 4
    assert provisioning(cloud) == ["create", "delete"]


def test_a_failed_run_shows_its_log_and_is_not_repeated(cloud):
    cloud.plan(endings=[1], queue=["ACTIVE"], failed_listings=[2, 3])
    result = cloud.launch("tpu", "train", *JOB, code=1)
    assert "the last words of host" in result.stdout
    assert "connection reset" in result.stderr and "training failed" in result.stderr
    assert len(cloud.calls("train")) == 2
    assert provisioning(cloud) == ["create", "delete"]


def test_a_slice_that_a_person_deletes_is_not_recreated(cloud):
    cloud.plan(endings=["USER"], queue=["ACTIVE"])
    assert "Someone stopped" in cloud.launch("tpu", "train", *JOB).stderr
    assert provisioning(cloud) == ["create"]


@pytest.mark.parametrize(
    ("plan", "message"), [({"queue": ["FAILED"]}, "the request failed"), ({"install_fails": True}, "still billed")]
)
def test_trouble_before_training_is_reported(cloud, plan, message):
    cloud.plan(**plan)
    assert message in cloud.launch("tpu", "train", *JOB, code=1).stderr
    assert not cloud.calls("train")


def test_a_detached_run_is_left_alone_until_it_is_stopped(cloud):
    start_and_wait(cloud)
    assert "hosts running: 2" in cloud.launch("tpu", "status", *SLICE).stdout
    assert "Stop the run first" in cloud.launch("tpu", "setup", *SLICE, code=1).stderr
    assert "Another run" in cloud.launch("tpu", "train", *JOB, "--config.seed=1", code=1).stderr
    cloud.launch("tpu", "start", *JOB)
    assert len(cloud.calls("train")) == 2

    cloud.launch("tpu", "stop", *SLICE)
    assert "hosts stopped: 2" in cloud.launch("tpu", "status", *SLICE).stdout
    host = cloud.folder / "hosts/1/dpen_jax_launch"
    assert (host / "exit_code").read_text() == "143\n"
    assert not (host / "source/tests").exists()
    cloud.launch("tpu", "delete", *SLICE)
    assert cloud.launch("tpu", "status", *SLICE).stdout == "dpen: ABSENT\n"


def test_a_dry_run_prints_the_commands_of_a_real_one(cloud, awkward):
    arguments = ["train", *JOB, f"--config.data.cache_dir={awkward.splitlines()[0]}"]
    printed = [shlex.split(line) for line in cloud.launch("tpu", *arguments, "--dry_run").stdout.splitlines()]
    assert not cloud.calls("gcloud") and not (cloud.folder / "cache").exists()
    cloud.launch("tpu", *arguments)
    in_order = dict.fromkeys(tuple(words[1:]) for words in printed if words[0] == "gcloud")
    assert list(in_order) == list(dict.fromkeys(map(tuple, cloud.calls("gcloud"))))


def test_logs_follow_the_chosen_host(cloud):
    words = shlex.split(cloud.launch("tpu", "logs", *SLICE, "--worker=1", "--dry_run").stdout)
    assert {"ssh", "--worker=1", "--command=tail -n 100 -F dpen_jax_launch/train.log"} <= set(words)


@pytest.mark.parametrize("accelerator_type", ["v4-16", "v5p-16", "v6e-8"])
def test_each_generation_gets_its_runtime(cloud, accelerator_type):
    cloud.plan(queue=["ACTIVE"])
    cloud.launch("tpu", "create", *SLICE, f"--accelerator_type={accelerator_type}", "--create_flag=--reserved")
    assert provisioning(cloud) == ["create"]


def test_the_stand_in_refuses_an_undocumented_flag(cloud):
    result = cloud.launch("tpu", "create", *JOB, "--create_flag=--version=x", code=1)
    assert "unrecognized arguments: --version=x" in result.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--workdir=runs/dpen", "--workdir must be a gs:// path"),
        ("--config.data.table=frames.csv", "--config.data.table must be a gs:// path"),
        ("--accelerator_type=v4-24", "256 does not divide over 12 devices"),
        ("--accelerator_type=v5e-8", "v5litepod-16 (v5e)"),
        ("--config.train.batchsize=8", "Did you mean train.batch_size"),
        ("--config.train.start_from=runs/a", "runs/a, which the hosts cannot read"),
        ("--config=zones_paper", ".pth, which the hosts cannot read"),
        ("--name=My TPU", "small letters"),
    ],
)
def test_mistakes_cost_no_slice(cloud, flag, message):
    assert message in cloud.launch("tpu", "train", *JOB, flag, code=1).stderr
    assert not cloud.calls("gcloud")


def test_a_config_outside_the_checkout_is_refused(cloud):
    config = cloud.folder / "mine.py"
    config.write_text("from dpen_jax.core.config import Config as get_config")
    assert "would not reach the hosts" in cloud.launch("tpu", "train", *JOB, f"--config={config}", code=1).stderr


def test_a_missing_gcloud_is_named(cloud):
    (cloud.folder / "bin/gcloud").unlink()
    assert "gcloud is not on PATH" in cloud.launch("tpu", "status", *SLICE, code=1).stderr
