import av
import numpy as np
import pytest
from PIL import Image

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameSource
from dpen_jax.scenes.boxes import read_boxes
from dpen_jax.scenes.masks import read_classes, read_masks
from dpen_jax.scenes.objects import SceneObject

HEADER = "scene,scene_time_s,label,x0_px,y0_px,x1_px,y1_px"
IDS = np.array([[0, 1, 13, 200]] * 4, np.uint8)


def boxes_from(folder, text):
    (folder / "boxes.csv").write_text(text)
    return read_boxes(folder / "boxes.csv")


def test_boxes_are_found_by_file_and_nearest_time(tmp_path):
    rows = [f"road.mp4,{time_s},car,{at},0,9,9,7,0.5" for at, time_s in enumerate([0, 0.1, 0.2, 0.4])]
    boxes = boxes_from(tmp_path, "\n".join([f"{HEADER},object,score", *rows, "still.jpg,,Traffic Light,1,2,3,4,,"]))
    (tmp_path / "link").symlink_to(tmp_path)
    video = str(tmp_path / "link/road.mp4")
    assert boxes.at(FrameSource(video, 0.133)) == [SceneObject("car", (1, 0, 9, 9), 0.5, "7")]
    assert boxes.at(FrameSource(video, 0.3)) == boxes.at(FrameSource(video, 5)) == []
    assert boxes.at(FrameSource(str(tmp_path / "still.jpg"), 3)) == [SceneObject("traffic_light", (1, 2, 3, 4))]
    assert boxes.covers(video)
    assert not boxes.covers(tmp_path / "other.mp4")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.jpg,,car,300,200,40,30", "line 2: .*not a corner and a size"),
        ("a.jpg,,car,.1,.1,.4,.4", "must be pixels"),
        ("a.jpg,,car,1,2,,4", "line 2: a box needs all"),
        ("a.jpg,,,1,2,3,4", "line 2: label is empty"),
        ("a.mp4,,car,1,2,3,4", "scene_time_s"),
        ("", "no rows"),
    ],
)
def test_boxes_that_could_be_misread_are_refused(tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        boxes_from(tmp_path, f"{HEADER}\n{row}\n")


def test_masks_keep_their_ids_however_they_are_saved(tmp_path):
    palette = Image.fromarray(IDS)
    palette.putpalette(np.random.default_rng(0).bytes(768))
    pictures = [
        Image.fromarray(IDS),
        palette,
        Image.fromarray(IDS.astype(np.uint16)),
        Image.fromarray(IDS).convert("RGBA"),
    ]
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f"{number}.png")
    with av.open(tmp_path / "masks.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=4, height=4, pix_fmt="gray")
        for frame in (av.VideoFrame.from_ndarray(0 * IDS, "gray"), av.VideoFrame.from_ndarray(IDS, "gray"), None):
            container.mux(stream.encode(frame))
    sources = [FrameSource(str(tmp_path / f"{number}.png")) for number in range(4)]
    sources.insert(2, FrameSource(str(tmp_path / "masks.mkv"), 0.1))
    assert [mask.tolist() for mask in read_masks(sources)] == [IDS.tolist()] * 5


def test_coloured_and_lossy_masks_are_not_read_as_ids(tmp_path):
    Image.new("RGB", (4, 4), (128, 64, 128)).save(tmp_path / "colour.png")
    Image.fromarray(IDS).save(tmp_path / "lossy.jpg")
    with pytest.raises(UserError, match="in colour"):
        list(read_masks([FrameSource(str(tmp_path / "colour.png"))]))
    assert "without lossy compression" in str(next(read_masks([FrameSource(str(tmp_path / "lossy.jpg"))])))


@pytest.mark.parametrize(("rows", "message"), [("1.5,car", "whole number"), (",car", "whole"), ("1,a\n1,b", "already")])
def test_unclear_classes_are_refused(tmp_path, rows, message):
    (tmp_path / "classes.csv").write_text(f"id,name\n{rows}\n")
    with pytest.raises(UserError, match=message):
        read_classes(tmp_path / "classes.csv")
