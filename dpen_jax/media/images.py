"""Still images, in and out. In memory an image is uint8 RGB [height, width, 3]."""

import contextlib
from collections.abc import Iterator
from typing import IO

import cv2
import numpy as np
from etils import epath
from PIL import ExifTags, Image

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike

MAX_PIXELS = 80_000_000
# Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_UPRIGHT_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FIRST_SIDEWAYS_ORIENTATION = 5


class UnreadableMedia(UserError):
    """An image or a video frame that is missing, damaged or too large."""


def open_media(path: PathLike) -> IO[bytes]:
    """Opens a local or gs:// file."""
    try:
        return epath.Path(path).open("rb")  # type: ignore[return-value]
    except FileNotFoundError as error:
        raise UnreadableMedia(f"{path} does not exist. Check the path.") from error
    except OSError as error:
        raise UnreadableMedia(f"cannot open {path}: {error.strerror or error}.") from error


def check_picture_size(path: PathLike, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(path)


def read_image(path: PathLike) -> np.ndarray:
    """The image as viewers show it: EXIF rotation applied, 16 bits reduced to 8, alpha dropped."""
    with _open_image(path) as image:
        if (turn := _UPRIGHT_BY_ORIENTATION.get(_orientation(image))) is not None:
            image = image.transpose(turn)
        if image.mode.startswith("I"):
            # Pillow's own conversion clips 16-bit grey to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def image_size(path: PathLike) -> tuple[int, int]:
    """The (width, height) of what `read_image` returns, from the header alone."""
    with _open_image(path) as image:
        return (image.height, image.width) if _orientation(image) >= _FIRST_SIDEWAYS_ORIENTATION else image.size


def encode_jpeg(image: np.ndarray, quality: int = 95) -> bytes:
    """JPEG without chroma subsampling, which would blur an iris a few pixels wide."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def decode_image(data: bytes) -> np.ndarray:
    """Decodes bytes that this package encoded. Users' files go through `read_image`."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if image is None:
        raise UnreadableMedia("the stored bytes are not an image.")
    return image


@contextlib.contextmanager
def _open_image(path: PathLike) -> Iterator[Image.Image]:
    try:
        with open_media(path) as file, Image.open(file, formats=_FORMATS) as image:
            check_picture_size(path, *image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableMedia(f"{path} is not an image ({', '.join(_FORMATS)}). Replace or convert it.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableMedia(f"{path} is a damaged image ({error}). Replace it.") from error


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    # The PNG plugin's own getexif decodes the whole picture.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return orientation if orientation in _UPRIGHT_BY_ORIENTATION else 1


def _too_large(path: PathLike) -> UnreadableMedia:
    return UnreadableMedia(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels a picture. Scale it down.")
