"""The data set as another project uses it: from the installed wheel, in another folder."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.drawn_table import tiny_flags

_HEAVY = "{'jax', 'tensorflow'} & set(sys.modules)"


def needs(*modules):
    missing = [module for module in modules if not importlib.util.find_spec(module)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python in an empty project that has the wheel installed, and returns the last line printed."""
    pytest.importorskip("setuptools")
    source, site, project = (tmp_path_factory.mktemp(name) for name in ("source", "site", "project"))
    for name in ("dpen_jax", "tfds_dpog", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    def run(*arguments):
        command, env = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(site)}
        result = subprocess.run(command, capture_output=True, text=True, cwd=project, env=env, timeout=600)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip().rpartition("\n")[2]

    # pip builds the wheel and installs that.
    run("-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "-t", site, source)
    assert run("-c", "import dpen_jax; print(dpen_jax.__file__)").startswith(str(site))
    return run


@pytest.fixture(scope="module")
def default_build(python, drawn_table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    summary = python("-m", "tfds_dpog", "--table", drawn_table, "--data_dir", folder)
    assert summary.startswith("27 train, 9 validation, 9 test records")
    return folder


def data_set_files(data_dir):
    return {file.name: file.read_bytes() for file in (data_dir / "dpog/gaze/1.0.0").iterdir()}


def test_data_source_reads_the_default_build_without_jax_or_tensorflow(python, default_build):
    script = f"""
import sys, tfds_dpog, tensorflow_datasets as tfds
source = tfds.data_source("dpog", split="test", data_dir={str(default_build)!r})
print([int(record["row"]) for record in source], source[0]["left_eye"].shape, {_HEAVY})
"""
    assert python("-c", script) == f"{list(range(36, 45))} (96, 96, 3) set()"


@needs("torch")
def test_the_data_source_is_a_pytorch_data_set(python, default_build):
    script = f"""
import tfds_dpog, tensorflow_datasets as tfds, torch
source = tfds.data_source("dpog", split="train", data_dir={str(default_build)!r})
batches = list(torch.utils.data.DataLoader(source, batch_size=4, shuffle=True, num_workers=2))
print(sorted(torch.cat([batch["row"] for batch in batches]).tolist()), tuple(batches[0]["scene"].shape))
"""
    assert python("-c", script) == f"{list(range(27))} (4, 224, 224, 3)"


@needs("tensorflow")
def test_tfds_load_reads_a_tfrecord_build_with_the_same_records(python, drawn_table, default_build, tmp_path):
    python("-m", "tfds_dpog", "--table", drawn_table, "--data_dir", tmp_path, "--file_format", "tfrecord")
    script = f"""
import tfds_dpog, tensorflow_datasets as tfds, numpy as np
loaded = list(tfds.load("dpog", split="test", data_dir={str(tmp_path)!r}).as_numpy_iterator())
source = tfds.data_source("dpog", split="test", data_dir={str(default_build)!r})
for ours, theirs in zip(loaded, source, strict=True):
    for name, value in theirs.items():
        if np.ndim(value) == 3:
            # The two JPEG decoders round differently.
            assert np.abs(ours[name].astype(int) - value).mean() < 2, name
        else:
            np.testing.assert_array_equal(ours[name], value, name)
print(len(loaded))
"""
    assert python("-c", script) == "9"


@pytest.mark.skipif(bool(importlib.util.find_spec("tensorflow")), reason="TensorFlow is installed")
def test_tfrecord_without_tensorflow_names_the_extra(command, drawn_table, tmp_path):
    result = command("tfds_dpog", "--table", drawn_table, "--data_dir", tmp_path, "--file_format=tfrecord", code=1)
    assert 'needs the "tensorflow" extra' in result.stderr


@needs("tensorflow", "mlcroissant")
def test_tfds_build_gives_the_same_files(python, drawn_table, default_build, tmp_path):
    flags = [f"--manual_dir={drawn_table.parent}", f"--data_dir={tmp_path}", "--file_format=array_record"]
    python("-m", "tensorflow_datasets.scripts.cli.main", "build", "dpog/gaze", "--imports=tfds_dpog", *flags)
    assert data_set_files(tmp_path) == data_set_files(default_build)


@needs("apache_beam")
def test_beam_gives_the_same_files(python, drawn_table, default_build, tmp_path):
    python("-m", "tfds_dpog", "--table", drawn_table, "--data_dir", tmp_path, "--beam")
    assert data_set_files(tmp_path) == data_set_files(default_build)


@needs("tensorflow")
def test_training_works_beside_tensorflow_and_does_not_import_it(python, drawn_table, tmp_path):
    script = """
import atexit, runpy, sys
atexit.register(lambda: print("tensorflow" in sys.modules))
runpy.run_module("dpen_jax.train", run_name="__main__", alter_sys=True)
"""
    flags = tiny_flags("dpen_small", drawn_table, data__records_dir=tmp_path / "records")
    assert python("-c", script, *flags, f"--workdir={tmp_path / 'run'}") == "False"
    assert json.loads((tmp_path / "run/test/metrics.json").read_text())["count"] == 9
