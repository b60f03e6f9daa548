import csv

import numpy as np
import pytest

from dpen_jax.core.frames_table import write_frames_table
from dpen_jax.evaluation.glance_accuracy import score_track
from dpen_jax.inference.table import write_table_track
from dpen_jax.media.images import encode_jpeg
from tests.faces.portraits import draw_face
from tests.inference.drives import column, read_track, zones_of


def test_forward_is_learned_for_each_session_and_every_row_is_answered(tmp_path, command):
    rows = []
    # One camera is in front of the driver and the other is to their left; the pictures of the two overlap.
    for index, (session, yaw) in enumerate([("front", 0), ("side", 35)] * 7 + [("front", 35), ("side", 0), ("one", 0)]):
        (tmp_path / f"{index}.jpg").write_bytes(encode_jpeg(draw_face(yaw=yaw, gaze=(yaw, 0))))
        rows.append({"subject": "007", "session": session, "face": f"{index}.jpg"})
    write_frames_table(tmp_path / "frames.csv", [*rows, {"subject": "007", "session": "front", "face": "gone.jpg"}])
    result = command("dpen_jax.predict", "--table", tmp_path / "frames.csv", "--out", tmp_path / "track.csv")
    track = read_track(tmp_path / "track.csv")
    assert zones_of(track) == ["forward"] * 14 + ["right", "left", None, None]
    assert [row["status"] for row in track[-2:]] == ["ok", "unreadable"]
    assert column(track, "frame").tolist() == list(range(18)) and not any(row["time_s"] for row in track)
    assert "Line 19" in result.stderr and "gone.jpg" in result.stderr and "No zones or angles for one" in result.stderr


def test_real_drivers_beside_a_passenger(tmp_path, outside):
    table = outside / "data/drivers.csv"
    write_table_track(table, tmp_path / "track.csv")
    track = read_track(tmp_path / "track.csv")
    with table.open() as file:
        labels = list(csv.DictReader(file))
    true = np.array([[column(labels, f"true_{side}_eye_{axis}") for axis in "xy"] for side in ("left", "right")])
    found = np.array([[column(track, f"{side}_eye_{axis}_px") for axis in "xy"] for side in ("left", "right")])
    errors = np.linalg.norm(found - true, axis=1).max(axis=0) / np.linalg.norm(true[0] - true[1], axis=0)
    assert np.mean(errors < 0.25) >= 0.99
    assert score_track(table, tmp_path / "track.csv")["macro_accuracy"] >= 0.88


def test_glances_are_scored_by_their_length(tmp_path):
    def zones(*glances):
        """Thirty seconds at 10 frames a second."""
        frames = ["forward"] * 300
        for zone, start, stop in glances:
            frames[start:stop] = [zone] * (stop - start)
        return frames

    true = zones(("lap", 10, 40), ("lap", 60, 90), ("lap", 110, 140), ("left", 160, 163), ("left", 180, 183))
    found = zones(("lap", 12, 40), ("eyes_closed", 60, 93), ("left", 160, 163), ("right", 200, 230))
    rows = [{"subject": "p", "session": "s", "face": "a.mp4", "face_time_s": i / 10} for i in range(300)]
    write_frames_table(
        tmp_path / "t.csv", [r | {"zone": z, "x_px": 50, "y_px": 50} for r, z in zip(rows, true, strict=True)]
    )
    lines = [f"{zone},53,54,{6 if index < 75 else 4}" for index, zone in enumerate(found)]
    (tmp_path / "track.csv").write_text("\n".join(["zone,x_px,y_px,radius_px", *lines]))
    scores = score_track(tmp_path / "t.csv", tmp_path / "track.csv")
    assert scores["long_glances"] == {"count": 3, "found": 2, "within_0.2_s": 1, "false": 1}
    assert scores["short_checks"] == {"count": 2, "found": 1}
    assert scores["down_called_closed"] == pytest.approx(1 / 3, abs=1e-3)
    assert (scores["points"]["mean_error_px"], scores["points"]["within_radius"]) == (5, 0.25)
