import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

STAND_INS = ("gcloud", "sbatch", "srun", "scontrol", "kubectl", "nvidia-smi", "python3", "train")
REAL_TOOLS = (
    "bash",
    "cmp",
    "dirname",
    "env",
    "flock",
    "gzip",
    "mkdir",
    "rm",
    "setsid",
    "sleep",
    "tail",
    "tar",
    "touch",
    "true",
)


class Cloud:
    """Runs launchers with nothing on PATH but the stand-ins and a few shell tools, so no real client is in reach."""

    def __init__(self, folder, command):
        self.folder, self._command = folder, command
        (folder / "bin").mkdir()
        for tool in REAL_TOOLS:
            if not shutil.which(tool):
                pytest.skip(f"needs {tool}, as on a Linux host")
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        for tool in STAND_INS:
            words = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("stand_ins.py")), tool])
            (folder / "bin" / tool).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            (folder / "bin" / tool).chmod(0o755)
        self.env = {"PATH": str(folder / "bin"), "FAKE_CLOUD": str(folder), "DPEN_JAX_CACHE": str(folder / "cache")}
        self.env |= {"CUDA_VISIBLE_DEVICES": "", "HOME": str(folder)}
        (folder / "calls.jsonl").touch()
        self.plan()

    def plan(self, **plan):
        (self.folder / "plan.json").write_text(json.dumps(plan))

    def launch(self, name, *arguments, env=None, **options):
        return self._command(f"launch.{name}", *arguments, env=self.env | (env or {}), **options)

    def calls(self, tool):
        calls = map(json.loads, (self.folder / "calls.jsonl").read_text().splitlines())
        return [call[1:] for call in calls if call[0] == tool]


@pytest.fixture
def cloud(tmp_path, command):
    yield Cloud(tmp_path, command)
    (tmp_path / "finish").touch()


@pytest.fixture
def awkward():
    """Text that a shell would split, expand or run."""
    return 'Zoë\'s  "drive"; echo $(HOME) `pwd` $HOME * \\ %j\nEND\n#'
