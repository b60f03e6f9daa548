import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tensorflow_datasets as tfds

from dpen_jax.core.config import ModelConfig
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table, write_frames_table
from dpen_jax.data.records import Records
from dpen_jax.media.images import read_image
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.models.preprocessing import Preprocessing
from tests.conftest import ROOT
from tests.drawn_table import SCENE_SIZE, write_drawn_table
from tests.faces.portraits import draw_face
from tfds_dpog.build import build_records, open_records

_BUILD_UNTIL = """
import os, resource, runpy
from tfds_dpog import runners
write = runners.write_shard
runners.write_shard = lambda *arguments: ({}, write(*arguments))[1]
runpy.run_module("tfds_dpog", run_name="__main__", alter_sys=True)
"""


@pytest.fixture(scope="module")
def _small(tmp_path_factory):
    return write_drawn_table(tmp_path_factory.mktemp("small"), ("train", "test"), rows_each=3)


@pytest.fixture
def table(_small, tmp_path):
    return shutil.copytree(_small.parent, tmp_path / "data") / _small.name


def build(table, config="cropped", **options):
    return build_records(read_frames_table(table), table.parent.parent / "records", config=config, **options)


def records_of(builder):
    return sorted((record for split in builder.as_data_source().values() for record in split), key=lambda r: r["row"])


def built_at(builder):
    return os.stat(builder.data_path / "dataset_info.json").st_mtime_ns  # noqa: PTH116


def test_every_row_has_a_record_with_its_status(table, caplog):
    folder = table.parent
    cv2.imwrite(str(folder / "empty.jpg"), np.full((240, 320, 3), 90, np.uint8))
    (folder / "cut.jpg").write_bytes((folder / "s0/0.jpg").read_bytes()[:700])
    good = {"subject": "007", "session": "a", "face": "s0/1.jpg", "scene": "s0/scene.jpg", "x_px": 12.5, "y_px": 80}
    edits = [{}, {"face": "empty.jpg"}, {"face": "gone.jpg"}, {"face": "cut.jpg"}, {"scene": None}]
    edits += [{"scene": "gone.jpg"}, {"x_px": None, "y_px": None, "zone": "lap"}]
    write_frames_table(table, [good | edit for edit in edits])

    builder = build(table, "gaze")
    records = records_of(builder)
    assert list(builder.info.splits) == ["train"]
    statuses = ["ok", "no_face", "unreadable", "unreadable", "no_scene", "unreadable", "ok"]
    assert [(record["row"], record["status"].decode()) for record in records] == list(enumerate(statuses))
    first = records[0]
    assert (first["subject"], first["point_px"].tolist(), tuple(first["scene_size_px"])) == (
        b"007",
        [12.5, 80],
        SCENE_SIZE,
    )
    assert first["face"].std() > 10
    assert not records[1]["face"].any()
    assert np.isnan(records[1]["landmarks_px"]).all()
    assert np.isnan(records[6]["point_px"]).all()
    assert records[6]["zone"] == b"lap"
    assert "line 4" in caplog.text
    assert "gone.jpg does not exist" in caplog.text


def test_the_frames_config_holds_whole_frames_with_landmarks_on_the_eyes(table):
    builder = build(table, "frames")
    record, picture = records_of(builder)[1], read_image(table.parent / "s0/1.jpg")
    assert np.abs(record["face_frame"].astype(int) - picture).mean() < 2
    assert record["scene_frame"].shape == (*SCENE_SIZE[::-1], 3)
    for x, y, _ in record["landmarks_px"][[468, 473]]:
        assert (
            picture[round(y), round(x)].mean()
            < 0.6 * picture[tuple(record["landmarks_px"][1, 1::-1].astype(int))].mean()
        )
    assert "2404.07122" in builder.info.citation
    assert all(feature.doc.desc for feature in builder.info.features.values())


def test_video_rows_get_the_frame_at_their_time_in_any_order(table):
    for name, draw in (("face", lambda i: draw_face(yaw=4 * i)), ("scene", lambda i: np.full((90, 160, 3), 40 * i))):
        with VideoWriter(table.with_name(f"{name}.mp4"), fps=10) as video:
            for index in range(6):
                video.write(draw(index).astype(np.uint8))
    times_s = [(0.4, 0.1), (0.0, 0.5), (0.2, 0.3), (99.0, 0.0)]
    media = {"subject": "a", "session": "a", "face": "face.mp4", "scene": "scene.mp4"}
    write_frames_table(table, [media | {"face_time_s": face, "scene_time_s": scene} for face, scene in times_s])
    records = records_of(build(table, "gaze"))
    assert [record["status"] for record in records] == [b"ok"] * 3 + [b"unreadable"]
    assert [(record["face_time_s"], record["scene_time_s"]) for record in records] == times_s
    assert [record["scene"].mean() for record in records] == pytest.approx([40, 200, 120, 0], abs=4)
    frames = [cv2.resize(draw_face(yaw=4 * index), (224, 224)).astype(int) for index in range(6)]
    assert [np.argmin([np.abs(r["frame"] - frame).mean() for frame in frames]) for r in records[:3]] == [4, 0, 2]


def test_records_are_reused_only_while_the_table_and_media_are_unchanged(table):
    first = built_at(build(table))
    assert built_at(build(table)) == first

    table.write_text(table.read_text().replace("forward", "lap"))
    assert records_of(build(table))[1]["zone"] == b"lap"

    # The same size and modification time, as a careful copy would leave.
    face, before = table.parent / "s0/0.jpg", (table.parent / "s0/0.jpg").stat()
    face.write_bytes(cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1].tobytes().ljust(before.st_size, b"\0"))
    os.utime(face, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not records_of(build(table))[0]["frame"].any()


@pytest.mark.parametrize("pattern", ["*train*", "dataset_info.json", "metadata.json", "features.json"])
def test_records_that_were_cut_short_are_rebuilt(table, pattern):
    file = next(build(table).data_path.glob(pattern))
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    assert len(records_of(build(table))) == 6
    assert file.stat().length == len(whole)


def test_another_tables_records_are_replaced_only_on_request_and_by_a_build_that_succeeds(table):
    first = built_at(build(table))
    other = table.with_name("other.csv")
    other.write_text("subject,session,face\na,b,gone.jpg\n")
    with pytest.raises(UserError, match=r"records of .*frames\.csv.*--overwrite"):
        build(other)
    with pytest.raises(UserError, match="no row can be read"):
        build(other, overwrite=True)
    assert built_at(build(table)) == first
    other.write_text("subject,session,face\na,b,s0/0.jpg\n")
    assert len(records_of(build(other, overwrite=True))) == 1


def test_two_builds_at_once_share_one_result(table):
    with ThreadPoolExecutor(2) as pool:
        assert len({built_at(builder) for builder in pool.map(build, [table, table])}) == 1
    assert os.listdir(table.parent.parent / "records/dpog/cropped") == ["1.0.0"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("mishap", "code"),
    [
        ("'-test.' in arguments[0].path and os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))", 1),
    ],
    ids=["killed", "full disk"],
)
def test_an_interrupted_build_leaves_nothing_that_looks_complete(table, mishap, code):
    records = table.parent.parent / "records"
    flags = [f"--table={table}", f"--data_dir={records}", "--builder_config=cropped"]
    script = _BUILD_UNTIL.format(mishap)
    result = subprocess.run([sys.executable, "-c", script, *flags], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    assert code != 1 or "error: cannot write records in" in result.stderr
    assert not list(records.rglob("dataset_info.json"))
    assert open_records(records, "cropped") is None
    assert not tfds.builder("dpog/cropped", data_dir=records).is_prepared()
    assert len(records_of(build(table))) == 6
    assert [folder.name for folder in (records / "dpog/cropped").iterdir()] == ["1.0.0"]


def test_a_run_notices_records_that_were_rebuilt_under_it(table, tmp_path):
    preprocessing = Preprocessing.for_model(ModelConfig(network="resnet18", input="cropped"))
    running = Records(read_frames_table(table), preprocessing, str(tmp_path))
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *reversed(rows)]))
    Records(read_frames_table(table), preprocessing, str(tmp_path))
    with pytest.raises(UserError, match="rebuilt"):
        running.sample(0)
