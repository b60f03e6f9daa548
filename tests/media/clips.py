"""Small videos as cameras and phones write them."""

from fractions import Fraction

import av
import numpy as np


def numbered(count, size=(64, 48)):
    """Flat grey frames whose level tells their number; see `number_of`."""
    return [np.full((size[1], size[0], 3), 20 + 4 * (index % 55), np.uint8) for index in range(count)]


def number_of(image):
    return round((float(image.mean()) - 20) / 4)


def write_clip(
    path,
    images,
    times_s=None,
    *,
    fps=25,
    rotation=0,
    pixel_format="yuv420p",
    key_every=250,
    options=None,
    pixel_aspect=1,
):
    """`rotation` is the counterclockwise turn that a player applies. The suffix picks the container."""
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream("libx264", fps, {"crf": "16", "preset": "veryfast", "g": str(key_every)})
        codec = stream.codec_context
        codec.height, codec.width = images[0].shape[:2]
        codec.pix_fmt, codec.time_base = pixel_format, Fraction(1, 1000 if times_s else fps)
        codec.sample_aspect_ratio = Fraction(pixel_aspect)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = round(times_s[index] * 1000) if times_s else index
            frame.time_base = stream.codec_context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return str(path)
