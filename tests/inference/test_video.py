import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.track import TRACK_COLUMNS
from dpen_jax.faces.camera import FaceCamera
from dpen_jax.inference.settings import PredictSettings
from dpen_jax.inference.spool import Spool
from dpen_jax.inference.video import write_video_track
from dpen_jax.media.video import read_video
from dpen_jax.media.video_writer import VideoWriter
from tests.faces.portraits import draw_face
from tests.inference.drives import FPS, SIZE, ZONES, agreement, column, picture, read_track, zones_of
from tests.media.clips import write_clip


def track_of(folder, face, *arguments, **options):
    write_video_track(face, folder / "track.csv", *arguments, overwrite=True, **options)
    return read_track(folder / "track.csv")


def test_the_command_gives_a_track_and_an_overlay_with_no_model(tmp_path, command, face_video, road_video):
    out, overlay = tmp_path / "track.csv", tmp_path / "overlay.mp4"
    result = command(
        "dpen_jax.predict", "--face", face_video, "--scene", road_video, "--out", out, "--overlay", overlay
    )
    assert "no sound" in result.stderr and "--scene_offset_s" in result.stderr
    rows = read_track(out)
    assert tuple(rows[0]) == TRACK_COLUMNS
    assert column(rows, "time_s") == pytest.approx(np.arange(len(ZONES)) / FPS)
    assert agreement(zones_of(rows)) > 0.95
    for row, zone in zip(rows, ZONES, strict=True):
        has_road = float(row["time_s"]) < 2.95
        assert row["status"] == ("no_face" if zone is None else "ok" if has_road else "no_scene")
        assert bool(row["x_px"]) == bool(row["radius_px"]) == (row["zone"] == "forward" and has_road)
        assert zone or not any(row[name] for name in TRACK_COLUMNS[5:])
    assert column(rows, "scene_time_s")[:7] == pytest.approx([0, 0, 0.1, 0.1, 0.2, 0.2, 0.2])
    assert float(rows[18]["yaw_deg"]) < -25 and float(rows[0]["left_eye_x_px"]) > float(rows[0]["right_eye_x_px"])
    frames = list(read_video(overlay))
    assert [frame.time_s for frame in frames] == pytest.approx(column(rows, "time_s"), abs=1e-3)
    x, y = (round(2 * float(rows[5][name])) for name in ("x_px", "y_px"))
    assert frames[5].image[y, x].tolist() == pytest.approx([255, 214, 0], abs=40)
    assert frames[18].image[y, x].tolist() == pytest.approx([40, 62, 120], abs=10)


def test_rotated_uneven_monochrome_video_gives_the_same_zones(tmp_path):
    times_s = (np.cumsum(np.random.default_rng(0).integers(25, 60, len(ZONES))) / 1000).tolist()
    images = [np.rot90(picture(zone), -1) for zone in ZONES]
    rows = track_of(tmp_path, write_clip(tmp_path / "a.mov", images, times_s, rotation=90, pixel_format="gray"))
    assert column(rows, "time_s") == pytest.approx(np.subtract(times_s, times_s[0]), abs=1e-3)
    assert agreement(zones_of(rows)) > 0.95


def test_a_mirrored_camera_is_undone(tmp_path, face_video):
    plain = track_of(tmp_path, face_video)
    mirrored = write_clip(tmp_path / "a.mp4", [picture(zone)[:, ::-1] for zone in ZONES])
    rows = track_of(tmp_path, mirrored, settings=PredictSettings(FaceCamera(mirrored=True)))
    assert agreement(zones_of(rows), zones_of(plain)) > 0.97
    assert float(rows[5]["left_eye_x_px"]) == pytest.approx(SIZE[0] - float(plain[5]["left_eye_x_px"]), abs=1.5)


def test_a_passenger_seen_first_is_not_taken_for_the_driver(tmp_path):
    passenger = draw_face((480, 240), (390, 110), 70, seed=1)
    both = draw_face(centre=(170, 120), scale=95, onto=passenger)
    rows = track_of(tmp_path, write_clip(tmp_path / "a.mp4", [passenger] * 10 + [both] * 15 + [passenger] * 10))
    assert [row["status"] for row in rows] == ["no_face"] * 10 + ["ok"] * 15 + ["no_face"] * 10


def test_videos_are_aligned_by_sound_unless_an_offset_is_given(tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, 16_000 * 10).astype(np.float32)
    for name, start_s, image in (("face", 2, picture("forward")), ("road", 0, picture(None))):
        with VideoWriter(tmp_path / f"{name}.mp4", fps=2, sound=(sound[16_000 * start_s :], 16_000)) as writer:
            for _ in range(2 * (10 - start_s)):
                writer.write(image)
    videos = tmp_path / "face.mp4", tmp_path / "road.mp4"
    assert column(track_of(tmp_path, *videos), "scene_time_s")[:2].tolist() == [2, 2.5]
    rows = track_of(tmp_path, *videos, scene_offset_s=-0.5)
    assert [(row["status"], row["scene_time_s"]) for row in rows[:2]] == [("no_scene", ""), ("ok", "0")]
    with pytest.raises(UserError, match="do not overlap"):
        track_of(tmp_path, *videos, scene_offset_s=2000)


def test_chapters_and_a_truncated_end_keep_their_rows(tmp_path, caplog):
    images = [picture(zone) for zone in ZONES]
    first = write_clip(tmp_path / "GH010001.MP4", images[:20])
    last = Path(write_clip(tmp_path / "GH020001.MP4", images[20:], key_every=5, options={"movflags": "faststart"}))
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    rows = track_of(tmp_path, first)
    assert 40 < len(rows) < 80 and "GH020001.MP4 is truncated" in caplog.text
    assert column(rows, "time_s")[:40] == pytest.approx(np.arange(40) / FPS)
    assert len(track_of(tmp_path, first, chapters=False)) == 20


def test_no_output_replaces_an_input_or_an_earlier_result(tmp_path, face_video):
    face = Path(shutil.copy(face_video, tmp_path))
    (earlier := tmp_path / "earlier.csv").write_text("kept")
    for out, options, message in [
        (earlier, {}, "already exists"),
        (tmp_path / "new.csv", {"overlay": face, "overwrite": True}, "also an input"),
        (tmp_path / "a.mp4", {"overlay": tmp_path / "a.mp4"}, "both"),
        (tmp_path, {"overwrite": True}, "is a folder"),
    ]:
        with pytest.raises(UserError, match=message):
            write_video_track(face, out, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["earlier.csv", "face.mp4"]
    assert earlier.read_text() == "kept" and face.read_bytes() == Path(face_video).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --face"),
        (["--face", "gone.mp4"], "gone.mp4 does not exist"),
        (["--table", "t.csv", "--overlay", "o.mp4"], "--overlay does not go with --table"),
        (["--face", "a.mp4", "--driver_at", "300,200"], "fractions"),
    ],
)
def test_mistakes_get_a_short_message(tmp_path, command, arguments, message):
    error = command("dpen_jax.predict", *arguments, code=1, cwd=tmp_path).stderr
    assert message in error and len(error.splitlines()) <= 2 and not list(tmp_path.iterdir())


def test_the_spool_keeps_its_items_out_of_memory():
    spool = Spool()
    tracemalloc.start()
    for index in range(10_000):
        spool.extend([(index, bytes(1000 + index % 2))])
    assert all(index == item[0] for index, item in zip(range(10_000), spool, strict=True))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    spool.close()
    assert peak_bytes < 2_000_000
