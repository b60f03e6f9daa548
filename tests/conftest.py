"""Fixtures for every test folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="session")
def outside():
    """The folder of third-party test material, with `data/` and `peer/` in it."""
    folder = os.environ.get("DPEN_JAX_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs third-party test data: set DPEN_JAX_TEST_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def command():
    """Runs `python -m module arguments...` as a user would, and checks its exit code."""

    def run(module, *arguments, code=0, env=None, cwd=ROOT):
        result = subprocess.run(
            [sys.executable, "-m", module, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
            timeout=600,
        )
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run
