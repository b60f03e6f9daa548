import json

import pytest
from etils import epath

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.core.errors import UserError
from dpen_jax.training.logs import MetricsLog
from dpen_jax.training.run_folder import claim
from tests.training.processes import Training


def enter(folder, overrides=None, rows="rows"):
    with claim(epath.Path(folder), override(Config(), overrides or {}), rows):
        return json.loads((folder / "run.json").read_text())["config"]


@pytest.fixture
def begun(tmp_path):
    enter(tmp_path)
    (tmp_path / "checkpoints" / "10").mkdir()
    return tmp_path


def test_a_config_that_does_not_fit_names_every_field_and_changes_nothing(begun):
    before = (begun / "run.json").read_bytes()
    with pytest.raises(UserError) as refusal:
        enter(begun, {"model.width": 8, "seed": 3, "train.steps": 9}, rows="edited")
    for change in ("model.width was 64 and is now 8", "seed was 0 and is now 3", "data.table has other rows"):
        assert change in str(refusal.value)
    assert "train.steps" not in str(refusal.value)
    assert (begun / "run.json").read_bytes() == before


def test_a_run_may_be_lengthened_or_its_data_moved(begun):
    assert enter(begun, {"train.steps": 99, "data.table": "moved.csv", "train.log_every": 1})["train.steps"] == 99


def test_a_run_that_never_saved_may_start_again_with_another_config(tmp_path):
    enter(tmp_path)
    (tmp_path / "checkpoints" / "10.orbax-checkpoint-tmp").mkdir()
    assert enter(tmp_path, {"model.width": 8})["model.width"] == 8


@pytest.mark.parametrize("name", ["metrics.jsonl", "run.json"])
def test_someone_elses_files_are_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(UserError, match="another --workdir"):
        enter(tmp_path)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_a_second_process_cannot_write_a_claimed_folder(drawn_table, tmp_path):
    with claim(epath.Path(tmp_path), Config(), "rows"):
        assert f"error: another run is writing {tmp_path}" in Training(drawn_table, tmp_path).end(1)
    assert enter(tmp_path)


def test_an_unwritable_folder_fails_before_records_are_built(drawn_table, tmp_path):
    # Permissions would not stop root.
    (tmp_path / "file").touch()
    output = Training(drawn_table, tmp_path / "file" / "run", data__records_dir=tmp_path / "records").end(1)
    assert f"error: cannot write {tmp_path / 'file' / 'run'}" in output
    assert not (tmp_path / "records").exists()


def test_the_log_drops_lost_steps_and_lines_that_a_crash_cut_short(tmp_path):
    (tmp_path / "metrics.jsonl").write_bytes(b'{"step": 1}\n\0\0\xff}\n{"step": 3}\n{"step": 2')
    log = MetricsLog(epath.Path(tmp_path), resumed_step=2)
    log.write(3, {"loss": 0.5, "gradient_norm": float("nan")})
    log.close()
    kept, added = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert (kept, added) == ({"step": 1}, {"step": 3, "time": added["time"], "loss": 0.5})
    assert b"loss" in next(tmp_path.glob("tensorboard/events.out.tfevents.*")).read_bytes()
