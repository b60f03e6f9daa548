import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from dpen_jax.media.images import UnreadableMedia, decode_image, encode_jpeg, image_size, read_image

PICTURE = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_to_the_picture_and_its_size(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PICTURE).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(read_image(path), expected)
    assert image_size(path) == ((6, 10) if orientation > 4 else (10, 6))


def test_grey_16_bit_and_alpha_give_the_plain_picture(tmp_path):
    grey = PICTURE[..., 0]
    for saved, expected in [
        (grey, np.dstack([grey] * 3)),
        (grey.astype(np.uint16) * 257, np.dstack([grey] * 3)),
        (np.dstack([PICTURE, np.full_like(grey, 255)]), PICTURE),
    ]:
        Image.fromarray(saved).save(path := tmp_path / "é a.png")
        np.testing.assert_array_equal(read_image(path), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), (b"", "not an image"), (encode_jpeg(np.tile(PICTURE, (9, 9, 1)))[:-900], "damaged")],
    ids=["missing", "empty", "cut"],
)
def test_unreadable_files_are_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UnreadableMedia, match=f"a.jpg.*{message}"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    Image.fromarray(PICTURE).save(path := tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(UnreadableMedia, match="80 megapixels"):
        read_image(path)


def test_jpeg_keeps_colour_at_full_resolution():
    stripes = np.tile(np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8), (16, 8, 1))
    assert np.abs(decode_image(encode_jpeg(stripes)).astype(int) - stripes).max() < 12
