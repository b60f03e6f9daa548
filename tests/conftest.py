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


@pytest.fixture(scope="session")
def drawn_table(tmp_path_factory):
    """45 rows of drawn faces with points and zones: three sessions train, one validates, one tests."""
    from tests.drawn_table import write_drawn_table

    return write_drawn_table(tmp_path_factory.mktemp("drawn"))


def _tiny_run(config_name):
    @pytest.fixture(scope="session")
    def run(drawn_table, tmp_path_factory):
        from dpen_jax.training.run import train
        from tests.drawn_table import tiny_config

        folder = tmp_path_factory.mktemp(config_name)
        train(tiny_config(config_name, drawn_table), folder)
        return folder

    return run


# Finished run folders, trained on `drawn_table`. Copy one before changing it.
gaze_run = _tiny_run("dpen_small")
plus_run = _tiny_run("dpen_plus_small")
zone_run = _tiny_run("zones_small")
