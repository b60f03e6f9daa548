"""The files that a run over a video or a live source writes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, check_output
from dpen_jax.core.track import TrackRow
from dpen_jax.inference.settings import PredictSettings
from dpen_jax.media.video_writer import VideoWriter
from dpen_jax.reports.overlay import draw_overlay

Draw = Callable[[TrackRow, np.ndarray, np.ndarray | None, Sequence[str]], None]


def check_outputs(out: PathLike, overlay: PathLike | None, inputs: Sequence[PathLike], overwrite: bool) -> None:
    if overlay and Path(overlay).resolve() == Path(out).resolve():
        raise UserError(f"--out and --overlay are both {out}. Give each its own path.")
    if overlay and Path(overlay).suffix.lower() not in (".mp4", ".m4v"):
        raise UserError(f"--overlay is {overlay}, but the overlay is an MP4 video. End its name with .mp4.")
    for path in filter(None, (out, overlay)):
        if Path(path).is_dir():
            raise UserError(f"{path} is a folder. Give the name of the file to write.")
        check_output(path, inputs=inputs, overwrite=overwrite)


@contextlib.contextmanager
def open_overlay(
    path: PathLike, fps: float, scene_size_px: tuple[int, int] | None, settings: PredictSettings
) -> Iterator[Draw]:
    """Yields `draw(row, face_image, scene_image, alerts)`, which adds one frame at the row's own time."""
    with VideoWriter(path, fps=fps, crf=23) as writer:

        def draw(row: TrackRow, face: np.ndarray, scene: np.ndarray | None, alerts: Sequence[str]) -> None:
            writer.write(draw_overlay(row, face, scene, scene_size_px, alerts, settings.camera.mirrored), row.time_s)

        yield draw
