"""H.264 video that plays in a browser."""

import contextlib
from fractions import Fraction
from typing import Any, Self

import numpy as np

from dpen_jax.core.files import PathLike, staged

_TIME_BASE = Fraction(1, 90_000)
_BT709 = 1


class VideoWriter:
    """Writes an MP4, which appears at `path` only if the `with` block succeeds.

    `sound` is (float32 mono samples, sample rate). An odd width or height is padded by one pixel.
    """

    def __init__(
        self,
        path: PathLike,
        fps: float = 30.0,
        crf: int = 20,
        preset: str = "veryfast",
        sound: tuple[np.ndarray, int] | None = None,
    ) -> None:
        self._path, self._fps, self._sound = path, fps, sound
        self._options = {"crf": str(crf), "preset": preset}
        self._video: Any = None
        self._count = 0
        self._last_tick = -1

    def __enter__(self) -> Self:
        import av

        with contextlib.ExitStack() as resources:
            draft = resources.enter_context(staged(self._path)).absolute()
            self._container = resources.enter_context(av.open(str(draft), "w", "mp4", {"movflags": "+faststart"}))
            resources.push(self._finish)
            self._resources = resources.pop_all()
        self._converter: Any = av.video.reformatter.VideoReformatter()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)

    def write(self, image: np.ndarray, time_s: float | None = None) -> None:
        """Adds a frame, shown at `time_s` or else at the steady rate `fps`."""
        import av

        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        if self._video is None:
            self._add_streams(image.shape[1], image.shape[0])
        frame = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), format="rgb24"),
            self._video.codec_context.width,
            self._video.codec_context.height,
            "yuv420p",
            dst_colorspace="ITU709",
            dst_color_range="MPEG",
            threads=1,
        )
        time_s = self._count / self._fps if time_s is None else time_s
        self._last_tick = max(round(time_s / _TIME_BASE), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, _TIME_BASE
        self._container.mux(self._video.encode(frame))
        self._count += 1

    def _add_streams(self, width: int, height: int) -> None:
        rate = Fraction(self._fps).limit_denominator(1001)
        self._video = self._container.add_stream("libx264", rate, self._options, time_base=_TIME_BASE)
        codec = self._video.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = width, height, "yuv420p", _TIME_BASE
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        if self._sound:
            self._add_sound(*self._sound)

    def _add_sound(self, samples: np.ndarray, rate: int) -> None:
        import av

        stream: Any = self._container.add_stream("aac", rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
        self._container.mux(stream.encode(frame) + stream.encode(None))

    def _finish(self, error_type: type[BaseException] | None, *_: Any) -> None:
        if error_type is None:
            if self._video is None:
                raise ValueError(f"no frame was written to {self._path}")
            self._container.mux(self._video.encode(None))
