import base64
import io
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from dpen_jax.attention.profiles import load_settings
from dpen_jax.core.errors import UserError
from dpen_jax.core.sheets import canonical
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.reports.attention import write_attention_report
from dpen_jax.scenes import detector
from dpen_jax.scenes.objects import SceneObject
from tests.attention.timelines import ROAD, frames, write_track
from tests.reports.browser import HOSTILE_NAME, open_page

AHEAD = {"x_px": 80, "y_px": 40, "radius_px": 8, "yaw_deg": 0, "pitch_deg": 0, "eye_openness": 1}
SCENE_AHEAD_S = 2


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """A glance from 3 s to 7 s, and videos whose grey level is 20 for each second."""
    folder = tmp_path_factory.mktemp("drivé 1")
    rows = frames([("forward", 3, AHEAD), ("lap", 4), ("forward", 2, AHEAD), (None, 1)], rate=10)
    write_track(folder / "track.csv", [row | {"scene_time_s": row["time_s"] + SCENE_AHEAD_S} for row in rows])
    for name in ("face", "road"):
        with VideoWriter(folder / f"{name}.mp4", fps=10) as video:
            for index in range(120):
                video.write(np.full((96, 160, 3), 2 * index, np.uint8))
    boxes = [("car", 70, 30, 90, 50), (HOSTILE_NAME, 10, 30, 20, 60)]
    columns = ("scene", "scene_time_s", "label", "x0_px", "y0_px", "x1_px", "y1_px")
    listed = [dict(zip(columns, ("road.mp4", step / 2, *box), strict=True)) for step in range(5, 12) for box in boxes]
    write_track(folder / "boxes.csv", listed)
    write_track(folder / "tasks.csv", [{"task": HOSTILE_NAME, "start_s": 4, "end_s": 10}])
    return folder


@pytest.fixture(scope="module")
def full_report(drive, command):
    files = {"track": "track.csv", "face": "face.mp4", "scene": "road.mp4", "boxes": "boxes.csv", "tasks": "tasks.csv"}
    flags = [f"--{flag}={name}" for flag, name in files.items()]
    result = command(
        "dpen_jax.report", *flags, "--out=out/report.html", cwd=drive, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    return drive / "out/report.html", json.loads((drive / "out/report.json").read_text()), result.stderr


def test_the_command_measures_the_drive_without_jax(full_report):
    _, report, log = full_report
    imported = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    assert "numpy" in imported and not imported & {"jax", "torch", "tensorflow"}
    assert (report["overall"]["coverage"], report["overall"]["away_s"]) == (0.9, 4)
    assert [event["alert_s"] for event in report["events"]] == [5, 5, 6]
    assert [item["verdict"] for item in report["objects"]["items"]] == ["looked_at", "missed"]
    assert report["tasks"][0]["eyes_off_road"]["total_s"] == 3


def test_an_event_shows_its_own_frame_of_each_video(full_report):
    pictures = re.findall(r'base64,([^"]+)" alt="The frame at', full_report[0].read_text(encoding="utf-8"))
    greys = [np.median(Image.open(io.BytesIO(base64.b64decode(picture)))) for picture in pictures]
    assert greys == pytest.approx([20 * 4.9, 20 * (4.9 + SCENE_AHEAD_S)], abs=3)


@pytest.mark.parametrize("width_px", [1200, 390])
def test_the_page_shows_the_same_numbers_in_a_browser(full_report, width_px):
    visit = open_page(full_report[0], width_px=width_px)
    visit.assert_sound()
    assert visit.images == 7
    assert ["lap", "away", "1", "4.0", "44.4%", "4.00", "4.00", "1", "6.7"] in visit.rows
    assert [HOSTILE_NAME, "0:04.0", "0:10.0", "83.3%", "3.0", "1", "3.00", "1"] in visit.rows
    assert [row[2] for row in visit.rows if row[0] == "EU ADDW"] == ["not assessed"]


def test_session_and_zone_names_stay_text(tmp_path):
    script = [("forward", 1, {"session": "plain"}), (HOSTILE_NAME, 4, {"session": HOSTILE_NAME})]
    track = write_track(tmp_path / "track.csv", frames(script))
    write_attention_report(track, tmp_path / "report.html", settings=load_settings(zones={HOSTILE_NAME: "away"}))
    visit = open_page(tmp_path / "report.html")
    visit.assert_sound()
    assert {HOSTILE_NAME, canonical(HOSTILE_NAME).replace("_", " ")} <= {row[0] for row in visit.rows}


def test_a_track_with_no_face_and_too_short_a_video_says_so(tmp_path, drive):
    track = write_track(tmp_path / "track.csv", frames([(None, 20)]))
    report = write_attention_report(track, tmp_path / "report.html", scene=drive / "road.mp4", detector=True)
    assert "road.mp4 ends at 12.0 s" in report["notes"][0] and "known for only 0.0%" in report["notes"][1]
    assert report["objects"] == {"status": "not assessed", "reason": "needs x_px and y_px in the track"}


def test_a_detectors_road_objects_are_judged(tmp_path, drive, monkeypatch):
    class Detector:
        def detect(self, image):
            # Only while the driver looks down, from 5.5 s to 8 s of the road video.
            visible = 105 < image.mean() < 165
            return [SceneObject(label, (70, 30, 90, 50)) for label in ("person", "kite") if visible]

    monkeypatch.setattr(detector, "ObjectDetector", Detector)
    report = write_attention_report(drive / "track.csv", tmp_path / "a.html", scene=drive / "road.mp4", detector=True)
    assert [(item["label"], item["verdict"]) for item in report["objects"]["items"]] == [("person", "missed")]


def test_boxes_and_frames_follow_a_gopro_recording_into_its_second_chapter(tmp_path, drive):
    for name in ("GH010001.MP4", "GH020001.MP4"):
        shutil.copy(drive / "road.mp4", tmp_path / name)
    (tmp_path / "boxes.csv").write_text((drive / "boxes.csv").read_text().replace("road.mp4", "GH020001.MP4"))
    track = write_track(tmp_path / "track.csv", frames([("lap", 15), ("forward", 5, AHEAD)]))
    files = {"scene": tmp_path / "GH010001.MP4", "boxes": tmp_path / "boxes.csv"}
    report = write_attention_report(track, tmp_path / "report.html", **files)
    assert not report["notes"] and report["objects"]["items"][0]["first_look_s"] == 15


def test_mistakes_are_named_and_nothing_is_lost(tmp_path, drive):
    two = write_track(tmp_path / "two.csv", frames([(*ROAD, {"session": "a"}), (*ROAD, {"session": "b"})]))
    (tmp_path / "kept.json").write_text("mine")
    road, page = drive / "road.mp4", tmp_path / "report.html"
    for track, out, options, message in [
        (two, tmp_path / "kept.html", {}, "kept.json already exists"),
        (two, two, {"overwrite": True}, "name of the page"),
        (two, page, {"scene": road}, "with --session: 'a', 'b'"),
        (two, page, {"session": "c"}, "no timed session named 'c'"),
        (two, page, {"boxes": drive / "boxes.csv"}, "--boxes needs --scene"),
        (two, page, {"face": tmp_path / "absent.mp4"}, "absent.mp4"),
        (drive / "track.csv", page, {"scene": drive / "face.mp4", "boxes": drive / "boxes.csv"}, "has no boxes for"),
    ]:
        with pytest.raises(UserError, match=message):
            write_attention_report(track, out, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept.json", "two.csv"]
    assert (tmp_path / "kept.json").read_text() == "mine"


def test_the_command_takes_zone_roles_and_one_session(tmp_path, command):
    write_track(tmp_path / "t.csv", frames([("AOI 1", 2, {"session": "a"}), ("AOI 2", 3, {"session": "b"})]))
    assert "'aoi_1', 'aoi_2'" in command("dpen_jax.report", "--track=t.csv", cwd=tmp_path, code=1).stderr
    command("dpen_jax.report", "--track=t.csv", "--zones=AOI 1=road,aoi_2=away", "--session=b", cwd=tmp_path)
    overall = json.loads((tmp_path / "report.json").read_text())["overall"]
    assert (overall["road_s"], overall["away_s"]) == (0, 3)
