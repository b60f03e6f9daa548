import shutil

import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.evaluation.selection import TrainedSessions, select_rows
from dpen_jax.models.bundle import Bundle
from tests.evaluation.material import save_model, save_table


def select(table, model, split="test", allow=False):
    return select_rows(read_frames_table(table), Bundle.load(model), split, allow)


def test_shared_drivers_are_stated(yaw_table, gaze_model):
    selection = select(yaw_table, gaze_model)
    assert {row.session for row in selection.rows} == {"a2", "d1"}
    assert (selection.protocol, selection.shared_subjects, selection.trained_sessions) == ("table", ["a"], [])


def test_a_trained_session_is_refused_under_any_name(yaw_rows, gaze_model, tmp_path):
    copies = [
        row
        | {
            "subject": "new",
            "session": "renamed",
            "split": "test",
            "face": shutil.copy(row["face"], tmp_path / f"{at}.png"),
        }
        for at, row in enumerate(yaw_rows[:3])
    ]
    table = save_table(tmp_path / "frames.csv", copies)
    with pytest.raises(TrainedSessions, match=r"renamed.*--allow_trained_sessions"):
        select(table, gaze_model)
    selection = select(table, gaze_model, allow=True)
    assert (selection.trained_sessions, selection.shared_subjects) == (["renamed"], ["new"])


def test_a_new_table_without_splits_is_scored_whole_though_its_session_names_recur(yaw_rows, gaze_model, tmp_path):
    rows = [row | {"session": "a1"} for row in yaw_rows[-6:]]
    selection = select(save_table(tmp_path / "frames.csv", rows, without=["split"]), gaze_model)
    assert (len(selection.rows), selection.split, selection.protocol) == (6, "all", "other_table")


@pytest.mark.parametrize(
    ("overrides", "sessions", "trained"),
    [
        ({"data.protocol": "leave_one_out", "data.held_out_subject": "a"}, {"a1", "a2"}, 0),
        ({"data.protocol": "time"}, {"a1", "a2", "b1", "c1", "d1"}, 5),
    ],
)
def test_the_training_table_is_split_by_the_models_protocol(yaw_rows, tmp_path, overrides, sessions, trained):
    model = save_model(tmp_path / "bundle", save_table(tmp_path / "frames.csv", yaw_rows), overrides)
    selection = select(save_table(tmp_path / "moved/frames.csv", yaw_rows), model)
    assert {row.session for row in selection.rows} == sessions
    assert len(selection.trained_sessions) == trained


@pytest.mark.parametrize(("split", "message"), [("validation", "no validation rows.*train or test"), ("dev", "'dev'")])
def test_a_split_with_no_rows_is_refused(yaw_table, gaze_model, split, message):
    with pytest.raises(UserError, match=message):
        select(yaw_table, gaze_model, split)
