import json
import subprocess
from pathlib import Path

import pytest

from launch.tpu_workers import SOURCES

ROOT = Path(__file__).parents[2]
JOB = ["--config=dpen", "--config.data.table=frames.csv"]
GKE = ["--name=dpen", "--image=registry.example/dpen:1", "--accelerator=tpu-v5-lite-podslice", "--topology=4x4"]
IN_BUCKET = ["--config=dpen", "--config.data.table=gs://b/frames.csv", "--config.data.records_dir=gs://b/records"]


@pytest.mark.parametrize(
    ("endings", "flags", "turns"), [([143, 143, 0], [], 3), ([1], [], 1), ([143] * 3, ["--max_restarts=1"], 2)]
)
def test_slurm_queues_again_only_after_a_save(cloud, awkward, endings, flags, turns):
    cloud.plan(endings=endings)
    size = ["--nodes=2", "--gpus_per_node=4", "--sbatch=--partition=gpu"]
    cloud.launch("slurm", *JOB, *size, f"--workdir={awkward}", *flags)
    expected = ["-m", "dpen_jax.train", JOB[0], f"--workdir={awkward}", JOB[1], "--distributed"]
    assert cloud.calls("train") == [expected] * turns
    assert {"--nodes=2", "--ntasks-per-node=4", "--partition=gpu", "--signal=TERM@180"} <= set(cloud.calls("sbatch")[0])


def test_a_pasted_dry_run_submits_the_same_job(cloud, awkward):
    printed = cloud.launch("slurm", *JOB, f"--workdir={awkward}", "--dry_run").stdout
    assert not cloud.calls("sbatch")
    subprocess.run(["bash", "-c", printed], env=cloud.env, check=True)
    assert cloud.calls("train") == [["-m", "dpen_jax.train", JOB[0], f"--workdir={awkward}", JOB[1]]]


@pytest.mark.parametrize(("flags", "visible"), [([], ""), (["--gpus=2"], "2"), (["--gpus=0,3"], "0,3")])
def test_local_becomes_training_on_the_chosen_gpus(cloud, flags, visible):
    # Stands in for the training command as it starts, so that no GPU is needed.
    (cloud.folder / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'dpen_jax.train' in sys.orig_argv:\n"
        "    print(os.environ['JAX_PLATFORMS'], os.environ['CUDA_VISIBLE_DEVICES'], sep='|', flush=True)\n"
        "    os._exit(143)\n"
    )
    result = cloud.launch("local", *JOB, *flags, env={"PYTHONPATH": str(cloud.folder)}, code=143)
    assert result.stdout == f"cuda,cpu|{visible}\n"


@pytest.mark.parametrize(
    ("launcher", "flags", "gpus", "message"),
    [
        ("local", JOB, 3, "--config.train.batch_size=258"),
        ("local", JOB, 0, "lists no GPU"),
        ("local", [*JOB, "--gpus=4"], 4, "Choose among 0,1,2,3"),
        ("slurm", [*JOB, "--nodes=3"], 0, "does not divide over 3"),
        ("slurm", ["--config=dpen"], 0, "names no table"),
        ("gke", [*GKE, *IN_BUCKET], 0, "--workdir must be a gs:// path"),
        ("gke", [*GKE, *IN_BUCKET, "--topology=16"], 0, "such as 4x4"),
    ],
)
def test_mistakes_are_named_before_anything_starts(cloud, launcher, flags, gpus, message):
    cloud.plan(gpus=gpus)
    assert message in cloud.launch(launcher, *flags, code=1).stderr
    assert not cloud.calls("sbatch") and not cloud.calls("kubectl")


def test_gke_runs_one_pod_on_each_host(cloud):
    cloud.launch("gke", *GKE, *IN_BUCKET, "--workdir=gs://b/my $(HOME)")
    (replicated,) = json.loads((cloud.folder / "manifest.json").read_text())["spec"]["replicatedJobs"]
    job = replicated["template"]["spec"]
    (container,) = job["template"]["spec"]["containers"]
    assert (job["parallelism"], job["completions"], container["resources"]["limits"]) == (4, 4, {"google.com/tpu": 4})
    assert {"--workdir=gs://b/my $$(HOME)", "--distributed"} <= set(container["args"])


def test_the_image_and_the_tpu_hosts_get_the_same_files():
    lines = (ROOT / "launch/Dockerfile.dockerignore").read_text().splitlines()
    assert "*" in lines and [line[1:] for line in lines if line.startswith("!")] == list(SOURCES)


@pytest.mark.parametrize("launcher", ["local", "slurm", "tpu", "gke"])
def test_help_lists_the_shared_flags(cloud, launcher):
    assert "dry_run: Print the commands" in cloud.launch(launcher, "--help").stdout
