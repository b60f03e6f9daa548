import json
import shutil

import numpy as np
import pytest
from PIL import Image

from dpen_jax.core.errors import UserError
from dpen_jax.core.sheets import sheet_writer
from dpen_jax.evaluation.run import evaluate
from dpen_jax.inference.table import write_table_track
from dpen_jax.models.bundle import Bundle, Radii
from dpen_jax.reports.evaluation_tables import print_metrics
from tests.evaluation.material import YAWS, column, read_rows, save_model, save_table
from tests.reports.browser import HOSTILE_NAME, open_page


def write_sheet(path, columns, rows):
    with sheet_writer(path, columns) as write_row:
        for row in rows:
            write_row(row)
    return path


def test_the_command_repeats_trainings_evaluation_on_predicts_points(command, drawn_table, gaze_run, tmp_path):
    run = shutil.copytree(gaze_run, tmp_path / "run")
    after_training = json.loads((run / "test/metrics.json").read_text())
    result = command(
        "dpen_jax.evaluate", "--model", run, "--table", drawn_table, "--split", "test", "--out", run / "test"
    )
    write_table_track(drawn_table, tmp_path / "track.csv", [run])
    metrics, rows = json.loads((run / "test/metrics.json").read_text()), read_rows(run / "test/predictions.csv")
    track = [row for row in read_rows(tmp_path / "track.csv") if row["session"] in metrics["sessions"]]
    assert np.ptp(column(track, "x_px")) > 0.1
    for name in ("x_px", "y_px"):
        np.testing.assert_allclose(column(rows, name), column(track, name), atol=0.011)
    assert metrics["mean_error_px"] == pytest.approx(after_training["mean_error_px"], abs=0.01)
    assert f"{metrics['mean_error_px']:.1f}" in result.stdout


def test_the_figures_follow_from_the_predictions(yaw_table, gaze_model, tmp_path, capsys):
    metrics, rows = evaluate(gaze_model, yaw_table, "test", tmp_path), read_rows(tmp_path / "predictions.csv")
    errors_px = np.hypot(column(rows, "x_px") - column(rows, "true_x_px"), column(rows, "y_px") - 100)
    assert (metrics["count"], metrics["skipped"]) == (12, 0)
    assert metrics["mean_error_px"] == pytest.approx(errors_px.mean())
    assert metrics["median_error_deg"] == pytest.approx(np.median(errors_px) * 127 / 320)
    assert metrics["by_subject"]["d"]["mean_error_px"] == pytest.approx(errors_px[6:].mean())
    curves = metrics["error_curves"]
    assert curves["cumulative"]["model"][20] == pytest.approx(np.mean(errors_px < curves["edges_px"][20]))
    print_metrics(metrics)
    assert "1 of 2 drivers seen in training" in capsys.readouterr().out


def test_baselines_and_rivals_stand_in_one_table(yaw_rows, yaw_table, gaze_model, tmp_path):
    test_rows, maps = yaw_rows[18:], []
    for at, row in enumerate(test_rows):
        heat = np.zeros((180, 320), np.uint8)
        heat[100, row["x_px"]], heat[20, row["x_px"]] = 150, 50
        Image.fromarray(heat).save(tmp_path / f"{at}.png")
        maps.append((row["scene"], f"{at}.png"))
    points = [(row["face"], row["x_px"] + 3, 104) for row in test_rows[1:]]
    cars = [(row["scene"], "Car", row["x_px"] - 5, 100, row["x_px"] + 5, 114) for row in test_rows[:-1]]
    metrics = evaluate(
        gaze_model,
        yaw_table,
        "test",
        tmp_path / "out",
        compare={"near": write_sheet(tmp_path / "near.csv", ["face", "x_px", "y_px"], points)},
        compare_maps={"hot": write_sheet(tmp_path / "hot.csv", ["scene", "heat_map"], maps)},
        boxes=write_sheet(tmp_path / "boxes.csv", ["scene", "label", "x0_px", "y0_px", "x1_px", "y1_px"], cars),
        field_of_view_deg=80,
    )
    errors_px = {name: figures["mean_error_px"] for name, figures in metrics["methods"].items()}
    offsets_px = 4 * np.array(YAWS)
    assert errors_px["centre point"] == pytest.approx(np.hypot(offsets_px + 10, 10).mean())
    assert errors_px["fixed point"] == pytest.approx(np.abs(offsets_px).mean())
    assert errors_px["linear regression"] < errors_px["fixed point"] / 5
    assert errors_px["car in front"] == pytest.approx((11 * 7 + np.hypot(110, 10)) / 12)
    assert errors_px["hot, mode"] == pytest.approx(np.hypot(0.5, 0.5))
    assert errors_px["hot, mean"] == pytest.approx(np.hypot(0.5, 19.5))
    near = metrics["methods"]["near"]
    assert (near["count"], near["mean_error_px"], near["mean_error_deg"]) == (11, 5, 1.25)
    assert "near answers only 11 of the 12 frames, and is scored on those." in metrics["notes"]


def test_every_row_is_scored_or_counted_as_skipped_and_names_stay_text(yaw_rows, gaze_model, tmp_path):
    Image.new("RGB", (320, 240)).save(tmp_path / "dark.png")
    (tmp_path / "broken.png").write_text("not a picture")
    good = [row | {"subject": HOSTILE_NAME, "session": f"={HOSTILE_NAME}"} for row in yaw_rows[-6:]]
    changes = {
        "duplicate": {},
        "unlabelled": {"x_px": None, "y_px": None},
        "label_outside_scene": {"x_px": 321},
        "no_face": {"face": tmp_path / "dark.png"},
        "unreadable": {"face": tmp_path / "broken.png"},
        "no_scene": {"scene": None},
    }
    table = save_table(tmp_path / "frames.csv", good + [good[0] | change for change in changes.values()])
    metrics = evaluate(gaze_model, table, "test", tmp_path / "out")
    assert (metrics["count"], metrics["skipped"], metrics["skipped_by_reason"]) == (6, 6, dict.fromkeys(changes, 1))
    rows = read_rows(tmp_path / "out/predictions.csv")
    assert [row["skipped"] for row in rows] == [""] * 6 + list(changes)
    assert rows[0]["session"] == f"'={HOSTILE_NAME}"
    visit = open_page(tmp_path / "out/report.html")
    visit.assert_sound()
    assert visit.images == 2 + 3 * 4
    assert [HOSTILE_NAME, "6", f"{metrics['mean_error_px']:.1f}"] in [row[:3] for row in visit.rows]


def test_a_session_model_is_also_scored_frame_by_frame_and_on_its_radius(yaw_table, tmp_path):
    bundle = Bundle.load(save_model(tmp_path / "bundle", yaw_table, {"model.network": "dpen_plus"}))
    bundle.manifest.radii = Radii(single_frame=0.2, with_session=0.2)
    bundle.save(tmp_path / "bundle")
    metrics = evaluate(tmp_path / "bundle", yaw_table, "test", tmp_path / "out")
    rows = [row for row in read_rows(tmp_path / "out/predictions.csv") if row["radius_px"]]
    assert metrics["within_radius"] == np.mean(column(rows, "error_px") <= column(rows, "radius_px"))
    assert 0 < metrics["within_radius"] < 1
    assert metrics["methods"]["model, single frame"]["mean_error_px"] != metrics["mean_error_px"]


def test_figures_from_simulated_drives_say_so(drawn_table, gaze_run, tmp_path):
    table = shutil.copytree(drawn_table.parent, tmp_path / "data") / "frames.csv"
    table.with_name("simulation.json").write_text("{}")
    evaluate(gaze_run, table, "test", tmp_path / "out")
    assert "from simulated drives" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "from simulated drives" not in (gaze_run / "test" / "report.html").read_text(encoding="utf-8")


def test_only_the_same_evaluation_is_replaced_unasked(yaw_table, gaze_model, zone_model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    first = evaluate(gaze_model, yaw_table, "test", tmp_path)
    assert evaluate(gaze_model.parent, yaw_table, "test", tmp_path) == first
    with pytest.raises(UserError, match="--overwrite"):
        evaluate(zone_model, yaw_table, "test", tmp_path)
    with pytest.raises(UserError, match="also an input"):
        evaluate(gaze_model, yaw_table, "test", tmp_path, overwrite=True, compare={"a": tmp_path / "predictions.csv"})
    assert json.loads((tmp_path / "metrics.json").read_text()) == first
    assert evaluate(zone_model, yaw_table, "test", tmp_path, overwrite=True)["task"] == "zones"
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "metrics.json", "predictions.csv", "report.html"}


@pytest.mark.parametrize(
    ("change", "message"),
    [({"x_px": None, "y_px": None}, "has no x_px"), ({"face": "gone.png"}, r"no row .* \(2 unreadable\)")],
)
def test_a_table_with_nothing_to_score_leaves_no_results(yaw_rows, gaze_model, tmp_path, change, message):
    table = save_table(tmp_path / "frames.csv", [row | change for row in yaw_rows[-2:]])
    with pytest.raises(UserError, match=message):
        evaluate(gaze_model, table, "test", tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))
