import json

import numpy as np
import pytest
from PIL import Image

from dpen_jax.core.config import Config, DataConfig
from dpen_jax.core.errors import UserError
from dpen_jax.evaluation.description import describe
from dpen_jax.reports.description_page import print_description
from tests.evaluation.material import save_table
from tests.reports.browser import HOSTILE_NAME, open_page
from tests.scenes.tiny_models import save_segmenter


@pytest.fixture
def table(tmp_path):
    """Two frames of sky over road. In the second, a car covers the lower left quarter."""
    Image.new("RGB", (200, 100)).save(tmp_path / "scene.png")
    Image.fromarray(np.array([[10, 10], [0, 0]], np.uint8)).save(tmp_path / "empty.png")
    Image.fromarray(np.array([[10, 10], [13, 0]], np.uint8)).save(tmp_path / "car.png")
    (tmp_path / "classes.csv").write_text("id,name\n0,road\n10,Sky\n13,car\n16,train\n")
    cells = [
        ("a", "train", 0, "empty.png", 50, 75),
        ("a", "train", 1, "car.png", 50, 75),
        ("a", "train", 1, "car.png", 50, 75),
        ("a", "train", 60, "car.png", 10, 100),
        ("b", "test", 0, "car.png", 150, 75),
        ("b", "test", 1, "car.png", 250, 75),
        ("b", "test", 2, "gone.png", None, None),
    ]
    rows = [
        {"subject": name, "session": "s", "split": split, "face": f"{name}.mp4", "face_time_s": time_s}
        | {"scene": "scene.png", "mask": mask, "x_px": x, "y_px": y, "zone": HOSTILE_NAME}
        for name, split, time_s, mask, x, y in cells
    ]
    return save_table(tmp_path / "frames.csv", rows)


def test_counts_and_shares_by_hand(command, table, tmp_path):
    result = command("dpen_jax.describe", "--table", table, "--out", tmp_path)
    statistics = json.loads((tmp_path / "statistics.json").read_text())
    keys = ("subjects", "sessions", "clips", "frames", "duplicates", "with_point", "with_point_in_scene")
    assert {name: [counts[key] for key in keys] for name, counts in statistics["counts"].items()} == {
        "train": [1, 1, 2, 3, 1, 3, 3],
        "test": [1, 1, 1, 3, 0, 2, 1],
        "total": [2, 2, 3, 6, 1, 5, 4],
    }
    assert {name: list(shares.values()) for name, shares in statistics["scenes"]["classes"].items()} == {
        "sky": [1, 0.5, 0],
        "road": [1, 0.375, 0.5],
        "car": [0.5, 0.125, 0.5],
        "train": [0, 0, 0],
    }
    assert "1 more could not be read" in result.stdout
    assert "Left out 1 frame." in result.stderr
    visit = open_page(tmp_path / "statistics.html")
    visit.assert_sound()
    assert ["car", "50.00%", "12.50%", "50.00%"] in visit.rows


def test_figures_from_simulated_drives_say_so(table, tmp_path, capsys):
    for simulated in (False, True):
        print_description(statistics := describe(table, tmp_path))
        assert statistics["simulated"] == simulated
        for text in (capsys.readouterr().out, (tmp_path / "statistics.html").read_text(encoding="utf-8")):
            assert ("from simulated drives" in text) == simulated
        table.with_name("simulation.json").write_text("{}")


def test_a_config_gives_the_splits(table, tmp_path):
    config = Config(data=DataConfig(protocol="leave_one_out", held_out_subject="a"))
    assert describe(table, tmp_path / "out", config=config)["counts"]["test"]["clips"] == 2


def test_a_segmenter_takes_the_place_of_masks(table, tmp_path):
    scenes = describe(table, tmp_path / "out", segmenter=save_segmenter(tmp_path / "model", always="Traffic Sign"))[
        "scenes"
    ]
    assert (scenes["frames"], scenes["points"]) == (1, 4)
    assert list(scenes["classes"]["traffic_sign"].values()) == [1, 1, 1]


def test_the_statistics_of_another_table_are_kept(table, yaw_table, tmp_path):
    assert describe(yaw_table, tmp_path / "out")["scenes"] is None
    with pytest.raises(UserError, match="--overwrite"):
        describe(table, tmp_path / "out")
