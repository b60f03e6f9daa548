"""A recording's sound, on the clock of its pictures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.media.container import open_container

if TYPE_CHECKING:
    import av

SOUND_RATE_HZ = 8000
MAX_SOUND_S = 12 * 3600
_BLOCK_SAMPLES = SOUND_RATE_HZ // 4
# Some containers round timestamps to milliseconds, so only a larger step is a real gap.
_GAP_SAMPLES = SOUND_RATE_HZ // 400


def read_sound(path: PathLike) -> np.ndarray:
    """Mono samples at SOUND_RATE_HZ; empty if the file has no sound track. An hour takes 58 MB, as float16.

    Sample 0 goes with the first video frame. Gaps in the track become silence, so what follows keeps its time.
    """
    blocks, length = [np.zeros(0, np.float16)], 0
    with open_container(path) as container:
        for time_s, block in _timed_blocks(container):
            if time_s > MAX_SOUND_S:
                raise UserError(f"{path} is longer than {MAX_SOUND_S // 3600} hours, the limit for sound. Split it.")
            gap = round(time_s * SOUND_RATE_HZ) - length
            if not length or abs(gap) > _GAP_SAMPLES:
                block = np.pad(block, (gap, 0)) if gap > 0 else block[-gap:]
            blocks.append(block)
            length += len(block)
    return np.concatenate(blocks)


def _timed_blocks(container: "av.container.InputContainer") -> Iterator[tuple[float, np.ndarray]]:
    import av

    if not container.streams.audio:
        return
    track = container.streams.audio[0]
    clock = (*container.streams.video, track)[0]
    start_s = float((clock.start_time or 0) * (clock.time_base or 0))
    for stream in container.streams:
        if stream.index != track.index:
            stream.discard = av.stream.Discard.all
    resampler = av.AudioResampler("flt", "mono", SOUND_RATE_HZ, frame_size=_BLOCK_SAMPLES)
    for frame in _decoded(container, track):
        for block in resampler.resample(frame):
            yield (block.time or 0) - start_s, block.to_ndarray()[0].astype(np.float16)


def _decoded(container: "av.container.InputContainer", track: "av.AudioStream") -> Iterator["av.AudioFrame | None"]:
    """The track's frames without the damaged ones, then the None that flushes a resampler."""
    import av

    shape = None
    for packet in container.demux(track):
        try:
            frames = track.decode(packet)
        except av.FFmpegError:
            continue
        for frame in frames:
            # Damage can also decode as another layout or rate, which the resampler would refuse.
            shape = shape or (frame.layout.name, frame.sample_rate)
            if shape == (frame.layout.name, frame.sample_rate):
                yield frame
    yield None
