"""One camera's recording, which a GoPro splits into chapter files."""

import bisect
import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator

import numpy as np
from etils import epath

from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import FrameSource
from dpen_jax.media.audio import SOUND_RATE_HZ, read_sound
from dpen_jax.media.container import frame_times
from dpen_jax.media.frames import read_frames
from dpen_jax.media.images import UnreadableMedia
from dpen_jax.media.video import TIME_TOLERANCE_S, VideoFrame, VideoInfo, probe_video, read_video

# GOPR0123.MP4 goes on in GP010123.MP4; from the HERO6 on, GH010123.MP4 (or GX...) goes on in GH020123.MP4.
_FIRST_CHAPTER = re.compile(r"(?:GOPR|(G[HX])01)(\d{4}\.mp4)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Recording:
    """Frames are numbered, and times run, through all the chapters."""

    chapters: tuple[str, ...]

    @classmethod
    def starting_with(cls, path: PathLike) -> "Recording":
        first = epath.Path(path)
        if not (name := _FIRST_CHAPTER.fullmatch(first.name)):
            return cls((os.fspath(path),))
        prefix, second = (name[1], 2) if name[1] else ("GP" if first.name[0] == "G" else "gp", 1)
        later = (first.with_name(f"{prefix}{number:02}{name[2]}") for number in itertools.count(second))
        return cls((os.fspath(path), *map(os.fspath, itertools.takewhile(lambda file: file.exists(), later))))

    @property
    def name(self) -> str:
        return self.chapters[0]

    @functools.cached_property
    def info(self) -> VideoInfo:
        """From the headers, so a truncated file's duration is overstated."""
        infos = [probe_video(path) for path in self.chapters]
        duration_s, frame_count = sum(info.duration_s for info in infos), sum(info.frame_count for info in infos)
        return dataclasses.replace(infos[0], duration_s=duration_s, frame_count=frame_count)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.info.width, self.info.height

    @functools.cached_property
    def times_s(self) -> np.ndarray:
        """Every frame's time."""
        return np.concatenate([start + times for start, times in zip(self._starts_s, self._own_times_s, strict=True)])

    @functools.cached_property
    def interval_s(self) -> float:
        return _interval_s(self._own_times_s[0])

    def covers(self, times_s: np.ndarray) -> np.ndarray:
        return (times_s >= -self.interval_s / 2) & (times_s <= self.times_s[-1] + self.interval_s / 2)

    def source(self, frame: int) -> FrameSource:
        """A frame as its chapter's file and its time in that file."""
        for path, times_s in zip(self.chapters, self._own_times_s, strict=True):
            if frame < len(times_s):
                return FrameSource(path, float(times_s[frame]))
            frame -= len(times_s)
        raise IndexError(frame)

    def source_at(self, time_s: float) -> FrameSource:
        """A moment as its chapter's file and its time in that file."""
        chapter = max(bisect.bisect(self._starts_s, time_s + TIME_TOLERANCE_S) - 1, 0)
        return FrameSource(self.chapters[chapter], time_s - self._starts_s[chapter])

    def pictures(self, frames: Iterable[int]) -> Iterator[np.ndarray | None]:
        """None for a frame that cannot be decoded."""
        for picture in read_frames(map(self.source, frames)):
            yield None if isinstance(picture, UnreadableMedia) else picture

    def frames(self, start_s: float = 0.0) -> Iterator[VideoFrame]:
        """Every frame from `start_s` on, numbered from 0."""
        count = itertools.count()
        for path, (begin_s, end_s) in zip(self.chapters, itertools.pairwise([*self._starts_s, np.inf]), strict=True):
            for frame in read_video(path, start_s - begin_s) if start_s < end_s else ():
                frame.index, frame.time_s = next(count), round(frame.time_s + begin_s, 6)
                yield frame

    def sound(self) -> np.ndarray:
        sound = read_sound(self.chapters[0])
        for path, start_s in zip(self.chapters[1:], self._starts_s[1:], strict=True):
            start = round(start_s * SOUND_RATE_HZ)
            sound = np.concatenate([sound[:start], np.zeros(max(0, start - len(sound)), sound.dtype), read_sound(path)])
        return sound

    @functools.cached_property
    def _own_times_s(self) -> list[np.ndarray]:
        return [frame_times(path) for path in self.chapters]

    @functools.cached_property
    def _starts_s(self) -> list[float]:
        earlier = self._own_times_s[:-1] if len(self.chapters) > 1 else []
        return list(itertools.accumulate((float(times_s[-1]) + _interval_s(times_s) for times_s in earlier), initial=0))


def _interval_s(times_s: np.ndarray) -> float:
    return float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.0
