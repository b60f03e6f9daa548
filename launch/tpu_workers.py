"""Installs and runs training on every host of a slice, through worker.sh."""

import functools
import re
import shlex

from dpen_jax.core.files import cache_dir
from launch.job import CHECKOUT, Job
from launch.tpu_slice import Slice

# Only code is sent: a checkout may also hold recordings of people.
SOURCES = ("dpen_jax", "tfds_dpog", "configs", "launch", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")
_REMOTE = "dpen_jax_launch"


class Workers:
    def __init__(self, tpu: Slice) -> None:
        self._tpu, self._shell = tpu, tpu.shell

    def set_up(self) -> None:
        self._shell.run(
            self._tpu.gcloud("tpu-vm", "scp", self._archive, f"{self._tpu.name}:{_REMOTE}.tgz", "--worker=all")
        )
        source = f"{_REMOTE}/source"
        unpack = f"rm -rf {source} && mkdir -p {source} && tar -xzf {_REMOTE}.tgz -C {source}"
        # A run must not have its code replaced under it.
        idle = f"mkdir -p {_REMOTE} && {{ flock -n {_REMOTE}/lock true || ! echo 'Stop the run first.' >&2; }}"
        self._shell.run(self._ssh(f"{idle} && {unpack} && {_script('setup')}"))

    def start(self, job: Job) -> None:
        """Returns at once. Does nothing if this job is running already, and fails if another is."""
        self._shell.run(self._ssh(_script("start", *job.arguments(distributed=True))))

    def stop(self) -> None:
        """Returns once the run has saved and ended."""
        self._shell.run(self._ssh(_if_set_up("stop")))

    def states(self, in_dry_run: str = "bare") -> list[str]:
        """For each host: bare, idle, running, stopped, or the run's exit code."""
        command = self._ssh(_if_set_up("status", otherwise="echo state=bare"))
        return re.findall(r"state=(\w+)", self._shell.read(command, in_dry_run=f"state={in_dry_run}"))

    def follow_log(self, worker: str) -> None:
        self._shell.run(self._ssh(f"tail -n 100 -F {_REMOTE}/train.log", worker))

    def show_errors(self) -> None:
        self._shell.run(self._ssh(_script("errors")))

    @functools.cached_property
    def _archive(self) -> str:
        """Packed once, so that a run resumes with the code that it began with."""
        archive = cache_dir() / "launch" / f"{self._tpu.name}.tgz"
        self._shell.run(["mkdir", "-p", str(archive.parent)])
        self._shell.run(["tar", "-czf", str(archive), "--exclude=__pycache__", "-C", str(CHECKOUT), *SOURCES])
        return str(archive)

    def _ssh(self, command: str, worker: str = "all") -> list[str]:
        return self._tpu.gcloud("tpu-vm", "ssh", self._tpu.name, f"--worker={worker}", f"--command={command}")


def _script(*words: str) -> str:
    return shlex.join(["bash", f"{_REMOTE}/source/launch/worker.sh", *words])


def _if_set_up(action: str, otherwise: str = "true") -> str:
    return f"if [ -d {_REMOTE}/source ]; then {_script(action)}; else {otherwise}; fi"
