"""Scene pictures for slow per-frame models."""

from collections.abc import Iterable, Iterator

import numpy as np

from dpen_jax.core.frames_table import FrameSource
from dpen_jax.core.progress import progress_bar
from dpen_jax.media.frames import read_frames


def distinct_frames(sources: Iterable[FrameSource], label: str) -> Iterator[tuple[FrameSource, np.ndarray]]:
    """Each readable source once, in the order that decodes fastest, with a progress bar."""
    ordered = sorted(set(sources), key=lambda source: source.playing_order)
    for source, image in zip(progress_bar(label, ordered, unit="frame"), read_frames(ordered), strict=True):
        if isinstance(image, np.ndarray):
            yield source, image
