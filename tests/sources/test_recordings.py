import json
import shutil

import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.core.sheets import read_sheet
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.reports.recordings_page import write_recordings_page
from dpen_jax.sources.build import prepare
from dpen_jax.sources.recordings import session
from tests.reports.browser import open_page
from tests.sources import studies

HEADER = "subject,session,face,scene,glasses,gaze"
GOOD = "007,<b>one,face.mp4,scene.mp4,glasses.mp4,gaze.csv"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("étude 1")
    studies.write_session(folder)
    with VideoWriter(folder / "mute.mp4", fps=10) as video:
        for _ in range(30):
            video.write(np.zeros((32, 32, 3), np.uint8))
    return folder


def listing(study, name, *lines):
    (study / name).write_text("\n".join(lines), encoding="utf-8")
    return study / name


@pytest.fixture(scope="module")
def prepared(study, command):
    """The command's output and messages, on a list with one good and two bad sessions."""
    bad = ["008,two,mute.mp4,scene.mp4,glasses.mp4,gaze.csv", "009,three,face.mp4,gone.mp4,glasses.mp4,gaze.csv"]
    source = listing(study, "recordings.csv", HEADER, bad[0], GOOD, bad[1])
    result = command("dpen_jax.prepare", "--format", "recordings", "--source", source, "--out", study / "out", code=1)
    return study / "out", result.stderr


@pytest.fixture
def resumed(prepared, tmp_path, monkeypatch):
    """A folder with the finished work of the good session, which must not be done again."""
    shutil.copytree(prepared[0] / "work", tmp_path / "work")
    monkeypatch.delattr(session, "GazeCarrier")
    monkeypatch.delattr(session, "align_session")
    return tmp_path


def test_rows_are_aligned_and_labelled(prepared):
    rows = read_frames_table(prepared[0] / "frames.csv").rows
    sheet = read_sheet(prepared[0] / "frames.csv", ["transfer", "glasses_time_s"])
    assert {(row.subject, row.session) for row in rows} == {("007", "<b>one")}
    assert len(rows) == 50
    for row, verdict, glasses_s in zip(rows, sheet.text("transfer"), sheet.numbers("glasses_time_s"), strict=True):
        time_s = row.scene.time_s
        assert time_s - row.face.time_s == pytest.approx(studies.SCENE_OFFSET_S)
        assert studies.glasses_to_scene_s(glasses_s) == pytest.approx(time_s, abs=0.55 / studies.GLASSES_FPS)
        if time_s in (1.1, 1.2, 3.1, 3.2, 3.3, 3.4):
            assert (verdict, row.point_px) == ("no_gaze" if time_s < 2 else "cabin", None)
        elif time_s not in (1.0, 1.3, 2.0, 3.0, 3.5):
            assert row.point_px == pytest.approx(studies.true_point(time_s), abs=3), time_s


def test_bad_sessions_are_named_with_their_remedy_in_the_message_and_the_report(prepared):
    out, messages = prepared
    page = (out / "report.html").read_text()
    for text in (messages, page):
        assert "mute.mp4 has no sound" in text
        assert "scene_offset_s" in text
        assert "gone.mp4 does not exist" in text
    assert "&lt;b&gt;one" in page
    assert "<b>one" not in page
    assert "from simulated drives" not in page
    assert page.count("data:image/jpeg") >= 5


def test_the_reports_tables_fit_a_small_window_with_a_long_name(prepared, tmp_path):
    report = json.loads((prepared[0] / "report.json").read_text())
    report["sessions"] = {"participant_007/motorway_2019_03_14_morning": report["sessions"]["007/<b>one"]}
    write_recordings_page(tmp_path / "report.html", report, {})
    visit = open_page(tmp_path / "report.html", width_px=1000)
    visit.assert_sound()
    assert not visit.clipped_tables


def test_a_rerun_reuses_the_work_and_applies_exclusions_and_checks(study, resumed):
    source = listing(study, "good.csv", HEADER, GOOD)
    assert len(read_frames_table(prepare("recordings", source, resumed)).rows) == 50
    points = ["0.5;253;144", "0.6;250;140", "2.5;330;180", "3.2;1;2", "1.1;3;4", "0.7;;", "4.5;5;6"]
    table = prepare(
        "recordings",
        source,
        resumed,
        exclude=listing(study, "exclude.csv", "session,start_s,end_s", "<b>one,4.35,"),
        checked=listing(study, "points.csv", "Session;scene_time_s;x_px;y_px", *(f"<b>one;{p}" for p in points)),
        checked_times=listing(study, "times.csv", "session,video,time_s,scene_time_s", "<b>one,Face,1.43,1"),
    )
    assert max(row.face.time_s for row in read_frames_table(table).rows) == 4.3
    report = json.loads((resumed / "report.json").read_text())
    assert report["sessions"]["007/<b>one"]["excluded"] == 10
    expected = {"attainable": 4, "kept": 3, "wrongly_labelled": 1, "not_in_table": 1, "median_error_px": 5}
    assert {name: report["checked_points"][name] for name in expected} == pytest.approx(expected, abs=0.9)
    assert report["checked_times"]["face"]["max_error_ms"] == pytest.approx(30, abs=1)


def test_an_edited_table_is_not_replaced_unasked(study, resumed):
    source = listing(study, "good.csv", HEADER, GOOD)
    table = prepare("recordings", source, resumed)
    table.write_text(edited := table.read_text().replace("007", "008"))
    with pytest.raises(UserError, match="--overwrite"):
        prepare("recordings", source, resumed)
    assert table.read_text() == edited


def test_given_offsets_stand_in_for_sound(study, tmp_path):
    row = "a,b,mute.mp4,scene.mp4,glasses.mp4,gaze.csv,-0.4,0.5,Test"
    source = listing(study, "given.csv", HEADER + ",scene_offset_s,glasses_offset_s,split", row)
    rows = read_frames_table(prepare("recordings", source, tmp_path, every=9)).rows
    assert [(row.face.time_s, row.scene.time_s) for row in rows] == [(0.4, 0), (1.3, 0.9), (2.2, 1.8)]
    assert {row.split for row in rows} == {"test"}
    assert rows[2].point_px == pytest.approx(studies.STREET_PX, abs=3)
    # The scene's sound still tells how the glasses' clock runs.
    assert json.loads((tmp_path / "report.json").read_text())["sessions"]["a/b"]["glasses"]["method"] == "sound"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, GOOD.replace("glasses.mp4", "mute.mp4")], "neither in its sound.*glasses_offset_s"),
        ([HEADER + ",scene_offset_s", GOOD + ",400"], "share no moment"),
        ([HEADER + ",offset", GOOD + ",1"], "named scene_offset_s"),
        ([HEADER, GOOD, GOOD.replace("face", "mute")], "line 3: 007 has two sessions"),
        ([HEADER, GOOD.replace("gaze.csv", "")], "line 2: gaze is empty"),
    ],
)
def test_refusals_write_no_table(study, tmp_path, lines, message):
    with pytest.raises(UserError, match=message):
        prepare("recordings", listing(study, "refused.csv", *lines), tmp_path)
    assert not (tmp_path / "frames.csv").exists()
