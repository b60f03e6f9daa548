import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameRow, FrameSource
from dpen_jax.core.track import TrackRow
from dpen_jax.evaluation.configurations import analyse_configurations
from dpen_jax.evaluation.examples import activation_overlay
from dpen_jax.evaluation.run import evaluate
from dpen_jax.evaluation.scored import Outcome
from dpen_jax.inference.table import Prediction
from dpen_jax.reports.evaluation_tables import print_metrics
from tests.evaluation.material import read_rows, save_table
from tests.reports.browser import HOSTILE_NAME, open_page


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_frames_with_no_face_or_an_unknown_zone_count_as_wrong(yaw_rows, zone_model, tmp_path):
    Image.new("RGB", (320, 240)).save(tmp_path / "dark.png")
    first = yaw_rows[18]
    extra = [first | {"face": tmp_path / "dark.png"}, first | {"zone": HOSTILE_NAME}, first | {"zone": None}]
    table = save_table(tmp_path / "frames.csv", yaw_rows[18:] + extra)
    metrics = evaluate(zone_model, table, "test", tmp_path / "out", group_by=["yaw"])
    rows = [row for row in read_rows(tmp_path / "out/predictions.csv") if not row["skipped"]]
    assert (metrics["count"], metrics["skipped_by_reason"], metrics["unanswered"]) == (14, {"unlabelled": 1}, 1)
    expected = balanced_accuracy_score([row["true_zone"] for row in rows], [row["zone"] for row in rows])
    assert metrics["macro_accuracy"] == pytest.approx(expected)
    forest = metrics["methods"]["random forest"]
    assert forest["confusion"] == [[4, 0, 0, 0, 0], [0, 4, 0, 0, 1], [0, 0, 4, 0, 0], [0, 1, 0, 0, 0]]
    assert (forest["macro_accuracy"], forest["micro_accuracy"]) == pytest.approx((2.8 / 4, 12 / 14))
    visit = open_page(tmp_path / "out/report.html", width_px=420)
    visit.assert_sound()
    assert ["random forest", "14", "1", "70.0%"] in [row[:4] for row in visit.rows]
    assert "class activation map" in visit.text
    assert "<script>" in visit.text


def test_another_methods_zones_are_scored(yaw_table, zone_model, tmp_path):
    (tmp_path / "rival.csv").write_text("zone\n" + "Left\nLeft\nForward\nlap\nRight\nRight\n" * 5)
    metrics = evaluate(zone_model, yaw_table, "test", tmp_path / "out", compare={"rival": tmp_path / "rival.csv"})
    assert metrics["methods"]["rival"]["accuracy_by_zone"] == {"forward": 0.5, "left": 1, "right": 1}


def test_a_columbia_table_needs_no_labels(yaw_rows, zone_model, tmp_path, capsys):
    angles = {"gaze_horizontal_deg": 0, "gaze_vertical_deg": -10}
    rows = [row | angles | {"head_pose_deg": row["yaw"]} for row in yaw_rows[18:]]
    table = save_table(tmp_path / "frames.csv", rows, without=["zone", "split"])
    metrics = evaluate(zone_model, table, "test", tmp_path / "out")
    groups = metrics["configurations"]["groups"]
    assert (metrics["count"], metrics["macro_accuracy"]) == (0, None)
    assert [(group["values"][0], group["count"]) for group in groups[:3]] == [("-25", 2), ("-18", 2), ("-3", 2)]
    print_metrics(metrics)
    assert "over 6 combinations" in capsys.readouterr().out


def test_histograms_and_entropy_by_hand():
    outcomes = [
        Outcome(
            FrameRow(index, index, "s", "s", FrameSource("f"), None, None, None, None),
            Prediction(TrackRow("s", index, zone=zone)),
            "unlabelled",
        )
        for index, zone in enumerate(["a", "b", "a", "a", "a", None])
    ]
    analysis = analyse_configurations({"pose": ["10", "10", "5", "5", "5", "5"]}, outcomes, ["a", "b", "c", "d"])
    assert [(group["shares"].tolist(), group["entropy"]) for group in analysis["groups"]] == [
        ([0.75, 0, 0, 0], 0),
        ([0.5, 0.5, 0, 0], 0.5),
    ]


def test_the_activation_map_is_brightest_where_it_is_highest():
    picture = activation_overlay(np.zeros((32, 32, 3), np.uint8), np.array([[1.0, 9.0], [1.0, 1.0]]))
    rows, columns = np.nonzero(picture.sum(axis=2) > 300)
    assert rows.max() < 128
    assert columns.min() > 256 + 128


@pytest.mark.parametrize(("zone", "message"), [("radio", "the model knows none of them"), (None, "has no zone")])
def test_a_table_of_other_zones_is_refused(yaw_rows, zone_model, tmp_path, zone, message):
    table = save_table(tmp_path / "frames.csv", [yaw_rows[-1] | {"zone": zone}])
    with pytest.raises(UserError, match=message):
        evaluate(zone_model, table, "test", tmp_path / "out")
