import collections
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dpen_jax.core.config_files import load_config
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.core.sheets import read_sheet
from dpen_jax.media.frames import read_frames
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.sources.build import prepare


def images(root, *names, size=(8, 8)):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(root / name)


def prepared(format, tmp_path, **options):
    return read_frames_table(prepare(format, tmp_path / "set", tmp_path / "out", **options)).rows


def test_lbw(tmp_path, caplog):
    labels = {
        ("Subject01_1", 190): "Gaze_Loc_2D: [273, 334]\nGaze_Loc_3D: [ 1.0  2.0 -3.0]",
        ("Subject01_1", 199): "Left_2D_Eye_Loc: [1, 2]\r\nGaze_Loc_2D: [ 12.5  4.0e1]\r\n",
        ("Subject01_1", 202): "Gaze_Loc_2D: [950, 100]",
        ("Subject01_1", 205): "Gaze_Loc_3D: [1 2 3]",
        ("Subject01_2", 3): "Gaze_Loc_2D: [1, 2]",
        ("Subject16_1", 3): "Gaze_Loc_2D: [3, 4]",
        ("Subject25_1", 3): "Gaze_Loc_2D: [5, 6]",
        ("Subject25_1", 6): "Gaze_Loc_2D: [7, 8]",
    }
    for (session, frame), text in labels.items():
        folder = tmp_path / f"set/train/{session}_data"
        images(folder, f"face_ims/{frame:08}_face.png", f"scene_ims/{frame:08}_scene.png", size=(942, 489))
        (folder / "gaze_info").mkdir(exist_ok=True)
        (folder / f"gaze_info/{frame:08}_gaze.txt").write_text(text)
    (folder / "face_ims/00000006_face.png").unlink()
    rows = prepared("lbw", tmp_path)
    assert [(row.subject, row.session, row.split, row.point_px) for row in rows] == [
        ("Subject01", "Subject01_1", "train", (273, 334)),
        ("Subject01", "Subject01_1", "train", (12.5, 40)),
        ("Subject01", "Subject01_2", "train", (1, 2)),
        ("Subject16", "Subject16_1", "validation", (3, 4)),
        ("Subject25", "Subject25_1", "test", (5, 6)),
    ]
    assert [Path(source.path).name for source in (rows[1].face, rows[1].scene)] == [
        "00000199_face.png",
        "00000199_scene.png",
    ]
    assert caplog.text.count("Left out 1:") == 3


def test_lisa_counts_each_image_once_and_names_no_driver(tmp_path):
    root = tmp_path / "set"
    names = ["train/Left Mirror/1.jpg", "train/Radio/1.jpg", "val/Eyes Closed/1.jpg", "test/Shoulder/1.jpg"]
    images(root / "ir_no_glasses_day", *names)
    images(root / "ir_with_glasses_night", "train/Lap/1.jpg")
    shutil.copytree(root / "ir_no_glasses_day", root / "ir_all_data", copy_function=lambda a, b: Path(b).symlink_to(a))
    shutil.copytree(root / "ir_no_glasses_day", root / "ir_no_glasses")
    rows = prepared("lisa", tmp_path)
    assert sorted((row.split, row.zone) for row in rows) == [
        ("test", "shoulder"),
        ("train", "center_stack"),
        ("train", "lap"),
        ("train", "left"),
        ("validation", "eyes_closed"),
    ]
    assert {row.subject for row in rows} == {"unknown"}
    assert len(read_frames_table(prepare("lisa", root / "ir_no_glasses", tmp_path / "first_version")).rows) == 4


def eve_step(folder, labelled=True):
    import h5py

    # The screen's recording starts two frames before the webcam's. Each frame's grey level tells its moment.
    for camera, first in (("webcam_c", 2), ("screen", 0)):
        with VideoWriter(folder / f"{camera}.mp4", fps=30) as video:
            for moment in range(first, 8):
                video.write(np.full((36, 64, 3), 30 * moment, np.uint8))
        (folder / f"{camera}.timestamps.txt").write_text("\n".join(f"{10**15 + m * 33333333}" for m in range(first, 8)))
    with h5py.File(folder / "webcam_c.h5", "w") as file:
        if labelled:
            file["face_PoG_tobii/data"] = [(10, 5), (11, 5), (12, 5), (99, 5), (14, 5), (15, 5)]
            file["face_PoG_tobii/validity"] = [True, False, True, True, True, True]


def test_eve(tmp_path):
    pytest.importorskip("h5py", reason='needs the "eve" extra')
    for name in ("train01/step008_image_a", "train01/step002_eye_tracker_calibration", "val01/step030_video_b"):
        eve_step(tmp_path / "set" / name)
    eve_step(tmp_path / "set/test01/step008_image_a", labelled=False)
    rows = prepared("eve", tmp_path)
    assert [(row.split, row.point_px[0]) for row in rows] == [
        (split, x) for split in ("train", "validation") for x in (10, 12, 14, 15)
    ]
    for sources in ([row.face for row in rows[:4]], [row.scene for row in rows[:4]]):
        assert [picture.mean() for picture in read_frames(sources)] == pytest.approx([60, 120, 180, 210], abs=4)
    assert [row.point_px[0] for row in prepared("eve", tmp_path, every=2, overwrite=True)] == [10, 14, 10, 14]


def test_columbia(tmp_path):
    images(tmp_path / "set/Columbia Gaze Data Set/0007", "0007_2m_-15P_-10V_5H.jpg", "._0007_2m_0P_0V_0H.jpg")
    (row,) = prepared("columbia", tmp_path)
    assert (row.subject, row.split, row.zone) == ("0007", "test", None)
    angles = ("head_pose_deg", "gaze_vertical_deg", "gaze_horizontal_deg")
    sheet = read_sheet(tmp_path / "out/frames.csv", angles)
    assert [sheet.numbers(name)[0] for name in angles] == [-15, -10, 5]


@pytest.mark.parametrize(
    ("pattern", "subject", "split"),
    [
        ("{zone}", "unknown", None),
        ("Val/{zone}", "unknown", "validation"),
        ("Zoë 007/{zone}", "Zoë 007", None),
        ("{zone}/007", "007", None),
        ("export/train/007/monday/{zone}", "007", "train"),
        ("{zone}/test", "unknown", "test"),
    ],
)
def test_folder_layouts(tmp_path, pattern, subject, split):
    for zone in ("Center Stack", "phone"):
        images(tmp_path / "set" / pattern.format(zone=zone), "10.JPG", "9.png", ".hidden.png")
    rows = prepared("folders", tmp_path)
    assert [(row.zone, Path(row.face.path).name) for row in rows] == [
        (zone, name) for zone in ("center_stack", "phone") for name in ("9.png", "10.JPG")
    ]
    assert {(row.subject, row.split) for row in rows} == {(subject, split)}


def test_folders_survive_links_and_stray_files(tmp_path):
    root = tmp_path / "set"
    images(root, "left/1.png", "right/1.png", "overview.png")
    (root / "left/again.png").symlink_to(root / "left/1.png")
    (root / "left/broken.png").symlink_to(root / "gone.png")
    (root / "left/loop").symlink_to(root)
    assert collections.Counter(row.zone for row in prepared("folders", tmp_path)) == {"left": 1, "right": 1}


def test_folders_refuse_images_outside_the_splits(tmp_path):
    images(tmp_path / "set", "train/left/1.png", "right/1.png")
    with pytest.raises(UserError, match="right is in no train, validation or test folder"):
        prepared("folders", tmp_path)


@pytest.mark.parametrize("format", ["lbw", "lisa", "eve", "columbia", "folders"])
def test_a_wrong_folder_is_refused_and_nothing_is_written(tmp_path, format):
    (tmp_path / "set").mkdir()
    with pytest.raises(UserError, match="set has no"):
        prepared(format, tmp_path)
    assert not (tmp_path / "out/frames.csv").exists()


def test_the_command_keeps_an_existing_table(tmp_path, command):
    images(tmp_path / "set", "left/1.png")
    arguments = ("dpen_jax.prepare", "--format", "folders", "--source", tmp_path / "set", "--out", tmp_path)
    assert "1 left" in command(*arguments).stderr
    assert "--overwrite" in command(*arguments, code=1).stderr


def test_the_shipped_configs_suit_their_sets():
    lbw, lisa, eve = map(load_config, ("lbw", "lisa", "eve"))
    assert (lbw.task, lisa.task, eve.task) == ("gaze", "zones", "gaze")
    assert {config.data.protocol for config in (lbw, lisa, eve)} == {"table"}
    assert lbw.evaluation.field_of_view_deg == pytest.approx(2 * np.degrees(np.arctan(471 / 465.4)), abs=0.1)
    assert (lisa.model.input, eve.model.use_calibration) == ("cropped", False)
