"""What a media file tells without its pictures being decoded."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from dpen_jax.core.files import PathLike
from dpen_jax.media.images import MAX_PIXELS, UnreadableMedia, open_media


@contextlib.contextmanager
def open_container(path: PathLike) -> Iterator[Any]:
    """A PyAV container. FFmpeg's errors inside the block become UnreadableMedia."""
    import av

    # Without the whitelist, a playlist posing as a video could make FFmpeg fetch from the network.
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
    try:
        with open_media(path) as file, open_for_reading(file, options) as container:
            yield container
    except av.FFmpegError as error:
        raise UnreadableMedia(f"{path} is not a readable recording ({error.strerror}). Check that it plays.") from error


def open_for_reading(source: Any, options: dict[str, str], timeout_s: float | None = None) -> Any:
    """`av.open`, accepting tags that are not UTF-8, as some cameras write them."""
    import av

    # PyAV 19, which needs Python 3.12, accepts them by itself and no longer has the argument.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(source, "r", options=options, timeout=timeout_s, **lenient)


def frame_times(path: PathLike) -> np.ndarray:
    """Every frame's presentation time in seconds, ascending from 0."""
    with open_container(path) as container:
        stream = container.streams.best("video")
        packets = container.demux(stream) if stream else ()
        stamps = [(packet.pts, packet.dts) for packet in packets if packet.size and not packet.is_discard]
        # AVI stores only the order of decoding, whose times are the same set but for a constant.
        for ticks in zip(*stamps, strict=True):
            if None not in ticks:
                return np.round((np.unique(ticks) - min(ticks)) * float(stream.time_base), 6)
    raise UnreadableMedia(f"{path} has no timed video frames. Convert it to MP4.")
