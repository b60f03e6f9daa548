import sys

import numpy as np
import pytest
from PIL import Image

from dpen_jax.core.config import EvaluationConfig
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameSource
from dpen_jax.evaluation.car_in_front import object_finder
from dpen_jax.media.images import read_image
from dpen_jax.scenes.detector import ObjectDetector
from dpen_jax.scenes.segmenter import Segmenter
from tests.scenes.tiny_models import save_detector


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return save_detector(tmp_path_factory.mktemp("detector"), always="Traffic Light")


def test_boxes_come_in_the_pictures_own_pixels(detector):
    (found,) = ObjectDetector(detector).detect(np.zeros((100, 240, 3), np.uint8))
    assert (found.label, found.box_px) == ("traffic_light", (60, 25, 180, 75))


def test_the_config_can_name_the_detector(detector, tmp_path):
    Image.new("RGB", (80, 40)).save(tmp_path / "scene.png")
    find = object_finder([], None, None, EvaluationConfig(detector=detector))
    found = find([FrameSource(str(tmp_path / name)) for name in ("scene.png", "gone.png", "scene.png")])
    assert [[each.centre_px for each in objects] for objects in found] == [[(40, 20)], [], [(40, 20)]]


def test_a_model_of_another_kind_is_named(detector):
    with pytest.raises(UserError, match="segmentation cannot load"):
        Segmenter(detector)


def test_without_the_extra_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match='"scenes" extra'):
        ObjectDetector()


def test_the_default_detector_finds_cars_on_a_real_road(outside):
    pytest.importorskip("timm", reason='needs the "scenes" extra')
    objects = ObjectDetector().detect(read_image(min((outside / "data/roads").iterdir())))
    cars = [found for found in objects if found.label == "car"]
    assert cars
    assert all(340 < car.centre_px[1] < 400 for car in cars)
