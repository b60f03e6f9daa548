"""Masks that the user supplies: pictures whose values are class ids, and a classes.csv that names them."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import FrameSource, is_video
from dpen_jax.core.sheets import canonical, read_sheet
from dpen_jax.media.frames import read_frames
from dpen_jax.media.images import UnreadableMedia, check_picture_size, open_media

MAX_CLASS_ID = 2**16 - 1


def read_classes(path: PathLike) -> dict[int, str]:
    """Each id's name, from the columns id and name. Several ids may share a name."""
    sheet = read_sheet(path, required=("id", "name"), optional=())
    names: dict[int, str] = {}
    for row, (number, name) in enumerate(zip(sheet.numbers("id").tolist(), sheet.text("name"), strict=True)):
        if not number.is_integer() or not name:
            raise sheet.error(row, "a class needs a whole number as its id, and a name.")
        if names.setdefault(int(number), canonical(name)) != canonical(name):
            raise sheet.error(row, f"id {number:.0f} already has the name {names[int(number)]}. Keep one.")
    return names


def read_masks(sources: Sequence[FrameSource]) -> Iterator[np.ndarray | UnreadableMedia]:
    """Each source's class ids as [height, width], or why there are none."""
    video_frames = read_frames(filter(is_video, sources))
    for source in sources:
        picture = next(video_frames) if is_video(source) else _read_values(source.path)
        yield picture if isinstance(picture, UnreadableMedia) else _class_ids(picture, source.path)


def _read_values(path: str) -> np.ndarray | UnreadableMedia:
    # `read_image` would turn palette indices into colours, and cut 16-bit ids to their high byte.
    try:
        with open_media(path) as file, Image.open(file, formats=("PNG", "TIFF", "BMP")) as image:
            check_picture_size(path, *image.size)
            return np.asarray(image)
    except UnreadableMedia as error:
        return error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return UnreadableMedia(f"{path} is not a readable PNG, TIFF or BMP. Save masks without lossy compression.")


def _class_ids(picture: np.ndarray, path: str) -> np.ndarray:
    if picture.ndim == 3:
        if (
            picture.shape[2] >= 3
            and (picture[..., 0] != picture[..., 1]).any() | (picture[..., 0] != picture[..., 2]).any()
        ):
            raise UserError(f"{path} is in colour. Save masks as grey or palette pictures whose values are class ids.")
        picture = picture[..., 0]
    if picture.dtype.kind == "f" or picture.min() < 0 or picture.max() > MAX_CLASS_ID:
        raise UserError(f"{path} does not hold class ids, which are whole numbers from 0 to {MAX_CLASS_ID}.")
    return picture
