"""The command, and the files it writes."""

import sys

import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import frame_sources, read_frames_table
from dpen_jax.core.sheets import read_sheet
from dpen_jax.media.frames import read_frames
from dpen_jax.media.video import probe_video
from dpen_jax.simulator.drive import Drive
from dpen_jax.simulator.renderer import open_context
from dpen_jax.simulator.run import simulate
from dpen_jax.simulator.settings import choose_settings, plan_sessions
from tests.media.alignment import align_by_sound

SMALL = {"seed": 8, "drivers": 2, "sessions": 2, "labels": 50, "fps": 1, "face_width_px": 128, "scene_width_px": 700}
RAW = {"seed": 9, "raw": True, "sessions": 1, "duration_s": 8, "fps": 5, "face_width_px": 128, "scene_width_px": 128}


def as_flags(changes):
    return [f"--{name}={value}" for name, value in changes.items()]


@pytest.fixture(scope="module")
def small(rendering, command, tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated") / "drivés 1"
    command("dpen_jax.simulate", "--out", out, "--workers=2", *as_flags(SMALL))
    return out


@pytest.fixture(scope="module")
def raw(rendering, command, tmp_path_factory):
    out = tmp_path_factory.mktemp("raw")
    command("dpen_jax.simulate", "--out", out, *as_flags(RAW))
    return out


def test_the_table_has_the_labels_asked_for_and_readable_frames(small):
    rows = read_frames_table(small / "frames.csv").rows
    assert sum(row.point_px is not None for row in rows) == 50
    assert {row.split for row in rows} == {"train", "test"}
    assert {image.shape for image in read_frames([row.face for row in rows])} == {(72, 128, 3)}
    assert {image.shape for image in read_frames([row.scene for row in rows])} == {(394, 700, 3)}


def test_the_object_looked_at_is_under_the_point_in_the_mask_and_its_box(small):
    frames, boxes = read_sheet(small / "frames.csv", ["mask"]), read_sheet(small / "boxes.csv", ["object"])
    classes = read_sheet(small / "classes.csv", ["id", "name"])
    names = dict(zip(classes.numbers("id"), classes.text("name"), strict=True))
    keys = zip(boxes.text("scene"), boxes.text("scene_time_s"), boxes.text("object"), strict=True)
    box_rows = {key: row for row, key in enumerate(keys)}
    corners = np.column_stack([boxes.numbers(f"{name}_px") for name in ("x0", "y0", "x1", "y1")])
    points = np.column_stack([frames.numbers("x_px"), frames.numbers("y_px")])
    looks = zip(frames.text("scene"), frames.text("scene_time_s"), frames.text("gaze_object"), strict=True)
    agreements = []
    for look, point, mask in zip(looks, points, read_frames(frame_sources(frames, "mask")), strict=True):
        assert set(np.unique(mask)) <= set(names)
        if (row := box_rows.get(look)) is not None:
            in_box = (corners[row, :2] - 2 <= point).all() and (point <= corners[row, 2:] + 2).all()
            x, y = (point // 2).astype(int)
            agreements.append(in_box and names[mask[y, x, 0]] == boxes.text("label")[row])
    assert len(agreements) >= 10
    # The camera is not at the eyes, so now and then something hides from it what the driver sees.
    assert np.mean(agreements) >= 0.8


def test_one_worker_replaces_the_folder_with_the_same_labels(small):
    before = {name: (small / name).read_bytes() for name in ("frames.csv", "boxes.csv")}
    (small / "boxes.csv").unlink()
    with pytest.raises(UserError, match="--overwrite"):
        simulate(small, choose_settings(**SMALL))
    simulate(small, choose_settings(**SMALL), workers=1, overwrite=True)
    assert before == {name: (small / name).read_bytes() for name in before}


def true_clock(folder, video):
    clocks = read_sheet(folder / "clocks.csv", ["video"])
    chosen = np.array(clocks.text("video")) == video
    return clocks.numbers("time_s")[chosen], clocks.numbers("scene_time_s")[chosen]


def test_the_sound_and_the_table_agree_with_the_true_clocks(raw):
    recordings = read_sheet(raw / "recordings.csv", ["subject", "session", "face", "scene", "glasses", "gaze"])
    face_s, scene_s = true_clock(raw, "face")
    assert abs(scene_s[0]) > 0.3
    alignment = align_by_sound(raw / recordings.text("scene")[0], raw / recordings.text("face")[0])
    assert alignment.to_other(scene_s[20]) == pytest.approx(face_s[20], abs=0.005)
    for row in read_frames_table(raw / "frames.csv").rows:
        assert np.interp(row.face.time_s, face_s, scene_s) == pytest.approx(row.scene.time_s, abs=0.5 / RAW["fps"])


def test_the_glasses_drift_and_export_the_gaze_on_their_own_clock(raw):
    (session,) = plan_sessions(choose_settings(**RAW))
    info = probe_video(raw / session.name / "glasses.mp4")
    glasses_s, scene_s = true_clock(raw, "glasses")
    assert (info.width, info.height, info.frame_count) == (128, 96, len(glasses_s))
    assert np.ptp(np.diff(scene_s) / np.diff(glasses_s)) > 0.001

    gaze, drive = read_sheet(raw / session.name / "gaze.csv", ["time_s", "x_px", "y_px"]), Drive(session)
    samples = np.column_stack([gaze.numbers(name) for name in ("time_s", "x_px", "y_px")])[::20]
    samples = samples[~np.isnan(samples[:, 1])]
    assert len(samples) > 12
    for time_s, x, y in samples:
        moment = drive.moment(np.interp(time_s, glasses_s, scene_s))
        assert drive.glasses_camera(moment.pose).pixel(moment.seen_m) == pytest.approx((x, y), abs=0.1)


def test_a_folder_of_other_files_is_never_replaced(command, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = command("dpen_jax.simulate", "--out", tmp_path, "--overwrite", code=1)
    assert "not an earlier simulation" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_missing_renderer_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "moderngl", None)
    with pytest.raises(UserError, match='"simulator" extra'):
        open_context()


def test_missing_opengl_names_the_packages(monkeypatch):
    def refuse(**_):
        raise Exception("libEGL.so not loaded")

    monkeypatch.setattr(pytest.importorskip("moderngl"), "create_context", refuse)
    with pytest.raises(UserError, match=r"(?s)libEGL\.so not loaded.*apt install"):
        open_context()
