import json

import pytest

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.core.errors import UserError
from dpen_jax.sweeps import run as sweeps
from tests.evaluation.material import SESSIONS, draw_rows, read_rows, save_table
from tests.evaluation.random_bundles import TINY
from tests.reports.browser import open_page


def test_a_sweep_resumes_survives_a_failed_run_and_ends_in_one_table(command, monkeypatch, tmp_path):
    # Every driver has one session, so the split by session has nothing to test on.
    table = save_table(tmp_path / "frames.csv", draw_rows(tmp_path, SESSIONS[:3]), without=["split"])
    fields = TINY | {"model.network": "resnet18", "data.table": str(table), "train.steps": 2, "train.batch_size": 4}
    fields |= {"data.records_dir": str(tmp_path / "records")}
    config, workdir, trained, train = override(Config(), fields), tmp_path / "sweep", [], sweeps.train

    def train_until_interrupted(config, folder):
        trained.append(folder.name)
        if len(trained) == 2:
            raise KeyboardInterrupt
        return train(config, folder)

    monkeypatch.setattr(sweeps, "train", train_until_interrupted)
    only = ["by_session", "leave_one_out-[ab]"]
    with pytest.raises(KeyboardInterrupt):
        sweeps.run_sweep("protocols", config, workdir, only=only)
    comparison = sweeps.run_sweep("protocols", config, workdir, only=only)
    assert trained == ["leave_one_out-a-seed0", "leave_one_out-b-seed0", "leave_one_out-b-seed0"]
    assert list(comparison["failed"]) == ["by_session-seed0"]

    folds = [json.loads((workdir / name / "test/metrics.json").read_text()) for name in trained[:2]]
    assert [fold["subjects"] for fold in folds] == [["a"], ["b"]]
    (row,) = read_rows(workdir / "comparison.csv")
    assert (row["label"], row["count"], row["shared_subjects"]) == ("leave one out", "12", "0")
    assert float(row["macro_accuracy"]) == pytest.approx(sum(fold["macro_accuracy"] for fold in folds) / 2, abs=1e-6)
    visit = open_page(workdir / "comparison.html")
    visit.assert_sound()
    assert "by_session-seed0 is missing" in visit.text
    assert "from simulated drives" not in visit.text
    with pytest.raises(UserError, match="--overwrite"):
        sweeps.run_sweep("seeds", config, workdir)

    table.with_name("simulation.json").write_text("{}")
    flags = [f"--config.{name}={value}" for name, value in fields.items()]
    (tmp_path / "base.py").write_text("from dpen_jax.core.config import Config as get_config\n")
    result = command(
        "dpen_jax.sweep",
        "protocols",
        "--config",
        tmp_path / "base.py",
        *flags,
        "--workdir",
        workdir,
        "--only",
        ",".join(only),
        code=1,
    )
    assert "one driver left out; 2 unseen drivers" in result.stdout
    assert "the table lacks by_session-seed0" in result.stderr
    for text in (result.stdout, (workdir / "comparison.html").read_text(encoding="utf-8")):
        assert "from simulated drives" in text
    assert read_rows(workdir / "comparison.csv")[0]["simulated"] == "True"
