"""The pictures that table rows name, whether image files or moments of videos."""

import collections
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dpen_jax.core.frames_table import FrameSource, is_video
from dpen_jax.media.images import UnreadableMedia, image_size, read_image
from dpen_jax.media.video import TIME_TOLERANCE_S, VideoFrame, VideoReader, probe_video

# Further ahead than this, seeking to a key frame beats decoding on.
_SEEK_BEYOND_S = 5.0
_MAX_OPEN_VIDEOS = 4
_IMAGES_IN_RUN = 32
_VIDEO_FRAMES_IN_RUN = 512


def frame_size(source: FrameSource) -> tuple[int, int]:
    """The picture's (width, height). Raises `UnreadableMedia`."""
    if is_video(source):
        info = probe_video(source.path)
        return info.width, info.height
    return image_size(source.path)


def read_frames(sources: Iterable[FrameSource], *, roughly: bool = False) -> Iterator[np.ndarray | UnreadableMedia]:
    """Each source's picture, or why there is none. Fastest when each video's times ascend.

    `roughly` settles for the key frame before each time, except in a video's first seconds, which may hold only one.
    Sources that name the same frame may share one array: copy it before drawing on it.
    """
    videos: collections.OrderedDict[str, _VideoCursor] = collections.OrderedDict()
    try:
        for source in sources:
            try:
                if not is_video(source):
                    yield read_image(source.path)
                    continue
                if source.path not in videos:
                    videos[source.path] = _VideoCursor(source.path)
                videos.move_to_end(source.path)
                if len(videos) > _MAX_OPEN_VIDEOS:
                    videos.popitem(last=False)[1].close()
                yield videos[source.path].nearest(source.time_s or 0.0, roughly).image
            except UnreadableMedia as error:
                yield error
    finally:
        for video in videos.values():
            video.close()


def reading_runs(sources: Sequence[FrameSource]) -> list[list[int]]:
    """Every index once, in runs that are quick to read: one video in time order, or images in the given order."""
    groups: dict[str | None, list[int]] = collections.defaultdict(list)
    for index, source in enumerate(sources):
        groups[source.path if is_video(source) else None].append(index)
    runs = []
    for video, indices in groups.items():
        if video:
            indices.sort(key=lambda index: sources[index].time_s or 0.0)
        length = _VIDEO_FRAMES_IN_RUN if video else _IMAGES_IN_RUN
        runs += [indices[start : start + length] for start in range(0, len(indices), length)]
    return runs


class FrameCursor:
    """Walks through frames in time order, giving the one nearest to each time asked for."""

    def __init__(self, frames: Iterable[VideoFrame], fps: float) -> None:
        self._frames = iter(frames)
        self._interval_s = 1 / fps
        self.current = next(self._frames, None)
        self._next = next(self._frames, None)

    def nearest(self, time_s: float) -> VideoFrame | None:
        """None before the first frame and after the last. Times must not decrease."""
        if self.current is None:
            return None
        while self._next and self._next.time_s - time_s < time_s - self.current.time_s - TIME_TOLERANCE_S:
            self.current, self._next = self._next, next(self._frames, None)
        ended = self._next is None and time_s > self.current.time_s + self._interval_s - TIME_TOLERANCE_S
        return None if ended or time_s < -self._interval_s / 2 else self.current


class _VideoCursor:
    def __init__(self, path: str) -> None:
        # Callers spread their runs over the cores already.
        self._reader = VideoReader(path, threads=1)
        self._cursor = FrameCursor(self._reader.frames(), self._reader.info.fps)
        self._time_s = 0.0

    def nearest(self, time_s: float, roughly: bool) -> VideoFrame:
        info = self._reader.info
        frame = None
        if not info.duration_s or time_s < info.duration_s + _SEEK_BEYOND_S:
            roughly = roughly and time_s > _SEEK_BEYOND_S
            if roughly or not self._time_s <= max(time_s, 0) <= self._time_s + _SEEK_BEYOND_S:
                self._cursor = FrameCursor(self._reader.frames(time_s), info.fps)
            if roughly and self._cursor.current:
                time_s = self._cursor.current.time_s
            self._time_s = max(time_s, 0)
            frame = self._cursor.nearest(time_s)
        if frame is None:
            raise UnreadableMedia(
                f"{self._reader.path} has no frame at {time_s:g} s (its header says it lasts {info.duration_s:.2f} s). "
                "Times are in seconds from the first frame."
            )
        return frame

    def close(self) -> None:
        self._reader.close()
