"""A whole data set as people really save it scores as the clean one does."""

import csv
import unicodedata

import numpy as np
import pytest
from PIL import ExifTags, Image

from dpen_jax.evaluation.run import evaluate
from tests.conftest import ROOT

STORED = ROOT / "tests/formats/v1"


def sideways(image, path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def with_alpha(image, path):
    image.convert("RGBA").save(path)


def grey_16_bit(image, path):
    Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257).save(path)


def plain(image, path):
    image.save(path)


def save_session(folder, savers, scene_scale=1):
    """Grey copies of a session that the stored model has not seen. Returns each face's number and point."""
    folder.mkdir(parents=True)
    for index, save in enumerate(savers):
        save(Image.open(STORED / f"data/s2/{index}.jpg").convert("L").convert("RGB"), folder / f"{index}.png")
    scene = Image.open(STORED / "data/s2/scene.jpg")
    savers[0](scene.resize((scene.width * scene_scale, scene.height * scene_scale)), folder / "road.png")
    return [(index, (48.5 + 112 * index) * scene_scale, 90.25 * scene_scale) for index in range(len(savers))]


def score(table):
    """The metrics, and the predicted points."""
    metrics = evaluate(STORED / "bundles/dpen_plus", table, "test", table.with_name("results"))
    with table.with_name("results").joinpath("predictions.csv").open(encoding="utf-8") as file:
        points = [(row["x_px"], row["y_px"]) for row in csv.DictReader(file)]
    return metrics, np.array([point for point in points if point[0]], float)


def write_clean_table(folder, scene_scales, more_lines=()):
    lines = ["subject,session,split,face,scene,x_px,y_px"]
    for scale in scene_scales:
        rows = save_session(folder / f"x{scale}", [plain] * 3, scale)
        lines += [f"007,x{scale},test,x{scale}/{index}.png,x{scale}/road.png,{x},{y}" for index, x, y in rows]
    (folder / "frames.csv").write_text("\n".join([*lines, *more_lines]))
    return folder / "frames.csv"


def test_a_spreadsheets_table_of_a_phones_pictures_from_a_mac(tmp_path):
    rows = save_session(tmp_path / "real" / unicodedata.normalize("NFD", "día 1"), [sideways, with_alpha, grey_16_bit])
    lines = [f"007;día 1; Test ;día 1\\{i}.png;día 1\\road.png;{x};{y}".replace(".5;", ",5;") for i, x, y in rows]
    lines = [line.replace(".25", ",25") for line in lines]
    outside = lines[0].replace("48,5", "999")
    text = ["Étude 2026", "", "Subject;Session;Split;Face;Scene;X px;Y px", *lines, ";;;;;;", lines[1], outside]
    (tmp_path / "real/frames.csv").write_text("\r\n".join(text), encoding="utf-8-sig")
    real, _ = score(tmp_path / "real/frames.csv")
    # Rows that are not scored still show where this driver usually looks.
    unscored = ["007,x1,test,x1/1.png,x1/road.png,160.5,90.25", "007,x1,test,x1/0.png,x1/road.png,999,90.25"]
    clean, _ = score(write_clean_table(tmp_path / "clean", [1], unscored))
    assert (real["count"], real["skipped"], clean["count"]) == (3, 2, 3)
    assert real["mean_error_px"] == pytest.approx(clean["mean_error_px"], rel=1e-4)


def test_each_session_is_answered_in_its_own_scenes_pixels(tmp_path):
    _, points = score(write_clean_table(tmp_path, [1, 3]))
    np.testing.assert_allclose(points[3:], 3 * points[:3], rtol=0.02)
