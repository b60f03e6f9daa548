"""Tables, videos and single frames give a bundle the same crops, and so the same answers."""

import dataclasses

import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameRow, FrameSource
from dpen_jax.faces import crops
from dpen_jax.inference import observations, table
from dpen_jax.inference.live import Predictor
from dpen_jax.inference.settings import PredictSettings
from dpen_jax.inference.table import predict_table
from dpen_jax.inference.video import write_video_track
from dpen_jax.media.frames import read_frames
from tests.evaluation.random_bundles import TINY, random_bundle
from tests.inference.drives import FPS, ZONES, agreement, column, read_track, zones_of

ZONE_NAMES = ("up", "down", "sideways")


@pytest.fixture(scope="module")
def gaze():
    return random_bundle(TINY)


@pytest.fixture(scope="module")
def zones():
    return random_bundle(TINY | {"model.network": "resnet18"}, ZONE_NAMES)


@pytest.fixture(scope="module")
def rows(face_video, road_video):
    def row(index):
        scene = FrameSource(road_video, round(index / FPS - 1e-3, 1)) if index / FPS < 2.95 else None
        return FrameRow(index, index + 2, "p", "s", FrameSource(face_video, index / FPS), scene, None, None, None)

    return [row(index) for index in range(len(ZONES))]


def test_every_way_in_gives_the_same_answers(tmp_path, gaze, zones, rows, face_video, road_video):
    predictions = predict_table(rows, [gaze, zones])
    write_video_track(face_video, tmp_path / "track.csv", road_video, [gaze, zones])
    track = read_track(tmp_path / "track.csv")
    assert [row["status"] for row in track] == [each.track.status for each in predictions]
    assert {each.track.status for each in predictions} == {"ok", "no_face", "no_scene"}
    assert zones_of(track) == [each.track.zone for each in predictions]
    assert set(zones_of(track)) - {None} <= set(ZONE_NAMES)
    x_px = np.array([each.track.x_px for each in predictions], float)
    assert np.isfinite(x_px).sum() == 68 and column(track, "x_px") == pytest.approx(x_px, abs=0.05, nan_ok=True)

    face_image, scene_image = read_frames([rows[0].face, rows[0].scene])
    direct = gaze.predict([gaze.sample(face_image, scene_image, predictions[0].face)])["point"][0] * (320, 180)
    assert predictions[0].point_px == pytest.approx(direct, abs=0.01)
    row = Predictor([gaze]).process(face_image, 0.0, scene_image)
    assert (row.x_px, row.y_px) == pytest.approx(direct, abs=0.1)


def test_a_gaze_model_alone_keeps_the_estimated_zones_and_no_point_in_the_cabin(gaze, rows):
    predictions = predict_table([dataclasses.replace(row, scene=rows[0].scene) for row in rows], [gaze])
    assert agreement([each.track.zone for each in predictions]) > 0.95
    inside = [each for each in predictions if each.track.zone in ("lap", "eyes_closed")]
    assert len(inside) > 10 and all(each.track.x_px is None and each.point_px for each in inside)


def test_a_face_outside_the_window_gets_no_answer_from_the_model(gaze, rows):
    elsewhere = gaze.preprocessing.model_copy(update={"face_window": type(crops.WHOLE_FRAME)((0.75, 0.0, 1.0, 0.4))})
    bundle = dataclasses.replace(gaze, manifest=gaze.manifest.model_copy(update={"preprocessing": elsewhere}))
    assert {(each.track.status, each.point_px) for each in predict_table(rows[:6], [bundle])} == {
        ("outside_window", None)
    }


def test_a_model_that_needs_no_face_skips_face_finding(tmp_path, monkeypatch, rows, face_video):
    monkeypatch.setattr(table, "find_table_faces", None)
    monkeypatch.setattr(observations.DriverTracker, "track", None)
    bundle = random_bundle(TINY | {"model.network": "resnet18", "model.input": "cropped"}, ZONE_NAMES)
    predictions = predict_table(rows, [bundle], PredictSettings(filter_zones=False))
    assert all(each.track.zone == ZONE_NAMES[each.outputs["probabilities"].argmax()] for each in predictions)
    write_video_track(face_video, tmp_path / "track.csv", models=[bundle])
    assert all(row["status"] == "ok" and row["zone"] for row in read_track(tmp_path / "track.csv"))


def test_unusable_sets_of_models_are_refused(tmp_path, gaze, face_video):
    with pytest.raises(UserError, match="--scene"):
        write_video_track(face_video, tmp_path / "track.csv", models=[gaze])
    with pytest.raises(UserError, match="both gaze models"):
        Predictor([gaze, gaze])
