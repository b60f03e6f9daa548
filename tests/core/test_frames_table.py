import os
import unicodedata

import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameSource, read_frames_table, resolve_path, write_frames_table

HEADER = "subject,session,split,face,face_time_s,x_px,y_px,zone\n"


def read(tmp_path, body, header=HEADER):
    (tmp_path / "frames.csv").write_text(header + body)
    return read_frames_table(tmp_path / "frames.csv")


def test_a_row(tmp_path):
    (row,) = read(tmp_path, "007,s1, Val ,día 1\\face.mp4,0.5,10,20,Center Stack\n").rows
    assert (row.subject, row.split, row.zone, row.point_px) == ("007", "validation", "center_stack", (10, 20))
    assert row.face == FrameSource(str(tmp_path / "día 1" / "face.mp4"), 0.5)


def test_a_session_name_that_two_subjects_use_is_two_sessions(tmp_path):
    rows = read(tmp_path, "a,s1,,a.jpg\nb,s1,,b.jpg\nb,s2,,c.jpg\n").rows
    assert [row.session for row in rows] == ["a/s1", "b/s1", "s2"]


def test_repeated_rows_are_marked(tmp_path):
    rows = read(tmp_path, "a,s,,a.jpg,,5,6\na,s,,b.jpg,,5,6\na,s,,a.jpg,,5,6\n").rows
    assert [row.duplicate for row in rows] == [False, False, True]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "no rows"),
        ("a,,train,a.jpg\n", "line 2: session is empty"),
        ("a,s,train,a.jpg\na,s,,b.jpg\n", "line 3: split is ''"),
        ("a,s,holdout,a.jpg\n", "split is 'holdout'"),
        ("a,s,train,a.mp4\n", "face_time_s"),
        ("a,s,train,a.jpg,,5,\n", "only one of x_px and y_px"),
        ("a,s,train,a.jpg,,0.5,0.25\na,s,train,b.jpg,,0.1,0.9\n", "must be pixels"),
    ],
)
def test_the_cause_is_named(tmp_path, body, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, body)


def test_written_paths_are_relative(tmp_path):
    write_frames_table(tmp_path / "out" / "frames.csv", [{"face": tmp_path / "a.jpg", "session": "s", "subject": "p"}])
    assert (tmp_path / "out" / "frames.csv").read_text() == "subject,session,face\np,s,../a.jpg\n"


def test_paths_beside_a_table_in_a_bucket():
    assert resolve_path("gs://bucket/study/frames.csv", "..\\faces\\a.jpg") == "gs://bucket/faces/a.jpg"


@pytest.mark.parametrize("typed", ["NFC", "NFD"])
@pytest.mark.parametrize(("folder", "file"), [("NFC", "NFC"), ("NFD", "NFD"), ("NFC", "NFD")])
def test_accents_in_paths_are_found_however_a_mac_spelled_them(tmp_path, typed, folder, file):
    image = tmp_path / unicodedata.normalize(folder, "día 1") / unicodedata.normalize(file, "Zoë.jpg")
    image.parent.mkdir()
    image.touch()
    (row,) = read(tmp_path, unicodedata.normalize(typed, "a,s,,día 1\\Zoë.jpg\n")).rows
    assert image.samefile(row.face.path)


def test_both_spellings_of_an_accent_are_one_driver_and_one_zone(tmp_path):
    line = "Zoë,día,,a.jpg,,,,Rétroviseur\n"
    rows = read(tmp_path, line + unicodedata.normalize("NFD", line)).rows
    assert [(row.subject, row.session, row.zone) for row in rows] == [("Zoë", "día", "rétroviseur")] * 2


def test_a_bucket_path_keeps_its_spelling(tmp_path):
    path = unicodedata.normalize("NFD", "gs://bucket/Zoë.jpg")
    assert read(tmp_path, f"a,s,,{path}\n").rows[0].face.path == path


def test_a_file_name_that_is_not_utf8_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Zo.*jpg.* is not UTF-8"):
        write_frames_table(tmp_path / "frames.csv", [{"face": tmp_path / os.fsdecode("Zoë.jpg".encode("cp1252"))}])
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("suffix", "order"), [(".MP4", "aabb"), (".h264", "aabb"), (".jpg", "abab")])
def test_videos_of_any_suffix_play_one_after_another_and_stills_by_time(suffix, order):
    sources = [FrameSource(name + suffix, time_s) for time_s in (1.0, 0.0) for name in "ba"]
    assert "".join(source.path[0] for source in sorted(sources, key=lambda source: source.playing_order)) == order


def test_a_table_is_simulated_wherever_it_lies_if_its_videos_are(tmp_path):
    (tmp_path / "drives").mkdir()
    (tmp_path / "drives" / "simulation.json").write_text("{}")
    assert read(tmp_path / "drives", "a,s,,face.jpg\n").is_simulated
    assert read(tmp_path, "a,s,,real/s/face.mp4,0\nb,t,,drives/t/face.mp4,0\n").is_simulated
    assert not read(tmp_path, "a,s,,real/s/face.mp4,0\n").is_simulated
