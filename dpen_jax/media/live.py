"""Cameras and network streams."""

import itertools
import logging
import re
import threading
import time
import urllib.parse
from collections.abc import Generator

import cv2
import numpy as np

from dpen_jax.media.container import open_for_reading
from dpen_jax.media.images import MAX_PIXELS, UnreadableMedia
from dpen_jax.media.video import Decoder, timed_frames

_CAMERA = re.compile(r"(?:/dev/video)?(\d+)")
_STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "tcp", "http", "https")
_STREAM_PROTOCOLS = ",".join([*_STREAM_SCHEMES, "rtp", "tls", "crypto"])
_TIMEOUT_S = 10.0
# FFmpeg otherwise listens for five seconds before it gives the first frame.
_PROBE_US = 500_000
# A picture older than this no longer stands for the present.
_STALE_S = 0.5

_log = logging.getLogger(__name__)

Pictures = Generator[tuple[float, np.ndarray], None, None]


def is_live(source: object) -> bool:
    """Whether this is a camera's number or device, or a stream's address."""
    text = str(source)
    return bool(_CAMERA.fullmatch(text)) or ("://" in text and text.partition("://")[0].lower() in _STREAM_SCHEMES)


def read_live(source: str) -> Pictures:
    """(seconds since the first picture, picture), until the source ends."""
    camera = _CAMERA.fullmatch(source)
    return _read_camera(int(camera[1])) if camera else _read_stream(source)


class LatestPicture:
    """Reads a second live source on a thread and keeps its newest picture."""

    def __init__(self, source: str) -> None:
        pictures = read_live(source)
        # The first is read here, so that a source that does not open is the caller's error.
        self._latest = (time.monotonic(), next(pictures))
        self.size_px = (self._latest[1][1].shape[1], self._latest[1][1].shape[0])
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, args=[pictures], daemon=True)
        self._thread.start()

    def get(self) -> tuple[float, np.ndarray] | None:
        arrived_s, picture = self._latest
        return picture if time.monotonic() - arrived_s < _STALE_S else None

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_TIMEOUT_S)

    def _follow(self, pictures: Pictures) -> None:
        for picture in itertools.takewhile(lambda _: not self._stopping.is_set(), pictures):
            self._latest = (time.monotonic(), picture)
        pictures.close()


def _read_camera(number: int) -> Pictures:
    camera = cv2.VideoCapture(number)
    try:
        got, picture = camera.read()
        if not got:
            raise UnreadableMedia(f"camera {number} gives no picture. Check its number, and that nothing else uses it.")
        start_s, time_s = time.monotonic(), 0.0
        while got:
            yield time_s, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
            got, picture = camera.read()
            time_s = round(time.monotonic() - start_s, 6)
        _log.warning("Camera %d stopped.", number)
    finally:
        camera.release()


def _read_stream(address: str) -> Pictures:
    import av

    # Addresses often hold a password.
    parts = urllib.parse.urlsplit(address)
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    options = {"protocol_whitelist": _STREAM_PROTOCOLS, "analyzeduration": _PROBE_US, "max_pixels": MAX_PIXELS}
    frame, problem = None, "it has no pictures"
    try:
        with open_for_reading(address, {k: str(v) for k, v in options.items()}, _TIMEOUT_S) as container:
            for stream in container.streams.video[:1]:
                decoder = Decoder(container, stream)
                for frame in timed_frames(decoder.pictures(), decoder.fps):
                    yield frame.time_s, frame.image
    except av.FFmpegError as error:
        problem = error.strerror or problem
    if frame is None:
        raise UnreadableMedia(f"cannot read the stream at {name}: {problem}. Check the address.")
    _log.info("The stream at %s ended.", name)
