from pathlib import Path

import pytest

from dpen_jax.core.config_files import load_config
from dpen_jax.core.errors import UserError

SHIPPED = sorted((Path(__file__).parents[2] / "configs").glob("[!_]*.py"))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_configs_are_found_by_name(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(path) == load_config(path.stem) == load_config(f"configs/{path.name}")


def test_overrides_take_the_fields_type():
    overrides = {
        "train.steps": "7",
        "model.blocks": "(1, 2)",
        "model.use_scene": "false",
        "data.held_out_subject": "007",
    }
    config = load_config("dpen", overrides)
    assert (config.train.steps, config.model.blocks, config.model.use_scene) == (7, (1, 2), False)
    assert config.data.held_out_subject == "007"
    assert load_config("dpen").train.steps is None


def test_asking_for_epochs_replaces_a_configs_steps():
    assert load_config("dpen_small", {"train.epochs": "3"}).train.steps is None


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("dpen", {"train.step": "1"}, "Did you mean train.steps"),
        ("dpen", {"train.steps": "many"}, "train.steps=many"),
        ("dpen", {"train.learning_rate": "-1"}, "greater than 0"),
        ("dpne", {}, "one of: .*dpen_small"),
    ],
)
def test_the_cause_is_named(name, overrides, message):
    with pytest.raises(UserError, match=message):
        load_config(name, overrides)
