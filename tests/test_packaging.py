"""setup.cfg lists packages and data files by hand, and what it leaves out is missing only once installed."""

import configparser

from tests.conftest import ROOT

FOLDERS = {"dpen_jax": "dpen_jax", "tfds_dpog": "tfds_dpog", "configs": "dpen_jax.configs"}
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def source_files():
    files = (file for folder in FOLDERS for file in (ROOT / folder).rglob("[!.]*"))
    return {file for file in files if file.is_file() and "__pycache__" not in file.parts}


def packages():
    """Each folder of Python files, by its installed name."""
    folders = {file.parent.relative_to(ROOT) for file in source_files() if file.suffix == ".py"}
    return {".".join([FOLDERS[folder.parts[0]], *folder.parts[1:]]): ROOT / folder for folder in folders}


def test_every_package_is_listed():
    assert set(SETUP["options"]["packages"].split()) == set(packages())


def test_every_data_file_is_listed():
    folders = packages()
    listed = {
        file
        for package, patterns in SETUP["options.package_data"].items()
        for pattern in patterns.split(",")
        for file in folders[package].glob(pattern.strip())
    }
    assert {file for file in source_files() if file.suffix != ".py"} - listed == set()
