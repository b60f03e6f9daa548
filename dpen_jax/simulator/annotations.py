"""Class masks and object boxes, read from the tags of a rendered scene."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import scipy.ndimage

from dpen_jax.simulator.street import StreetView

BOX_COLUMNS = ("scene", "scene_time_s", "label", "object", "x0_px", "y0_px", "x1_px", "y1_px")
# Tags are at half the scene's size.
_SCENE_PX_PER_TAG = 2
_FEWEST_TAGS_FOR_A_BOX = 8


def class_mask(tags: np.ndarray, street: StreetView) -> np.ndarray:
    classes = np.arange(256, dtype=np.uint8)
    classes[list(street.objects)] = [kind for kind, _ in street.objects.values()]
    return cv2.LUT(tags, classes)


def visible_boxes(tags: np.ndarray, street: StreetView) -> Iterator[tuple[str, str, int, int, int, int]]:
    """The label, name and corners of each object's visible part, in scene pixels."""
    for tag, place in enumerate(scipy.ndimage.find_objects(tags), start=1):
        if place and tag in street.objects and np.count_nonzero(tags[place] == tag) >= _FEWEST_TAGS_FOR_A_BOX:
            (kind, name), (rows, columns) = street.objects[tag], place
            x0, y0, x1, y1 = (_SCENE_PX_PER_TAG * v for v in (columns.start, rows.start, columns.stop, rows.stop))
            yield kind.label, name, x0, y0, x1, y1


@contextlib.contextmanager
def mask_writer(path: Path, fps: float, scene_size_px: tuple[int, int]) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that adds one mask to a lossless grey video."""
    import av

    with av.open(str(path.absolute()), "w") as container:
        stream: Any = container.add_stream("ffv1", Fraction(fps).limit_denominator(1001))
        stream.width, stream.height = (side // _SCENE_PX_PER_TAG for side in scene_size_px)
        stream.pix_fmt, stream.codec_context.thread_count = "gray", 1
        yield lambda mask: container.mux(stream.encode(av.VideoFrame.from_ndarray(mask, "gray")))
        container.mux(stream.encode(None))
