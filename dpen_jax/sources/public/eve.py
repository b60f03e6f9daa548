"""EVE (Park, Aksan, Zhang and Hilliges, ECCV 2020): people watching a screen, which stands in for the scene."""

import collections
import re
from pathlib import Path

import numpy as np

from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.core.frame_lookup import nearest_frames
from dpen_jax.core.progress import progress_bar
from dpen_jax.media.container import frame_times
from dpen_jax.media.video import probe_video
from dpen_jax.sources.public.walk import Row, folders_with_files, log_left_out

_CAMERA = "webcam_c"
_LABELS = "face_PoG_tobii"
_PARTICIPANT = re.compile(r"(train|val|test)\d+")


def read_eve(source: Path) -> list[Row]:
    """The centre webcam's frames that have a valid label on the screen, in the authors' splits."""
    steps = [
        folder
        for folder, _ in folders_with_files(source)
        if folder.name.startswith("step") and _PARTICIPANT.fullmatch(folder.parent.name)
        # The authors' own loader skips the tracker's calibration too.
        if "eye_tracker_calibration" not in folder.name
    ]
    if not steps:
        raise UserError(f"{source} has no folder like train01/step008_image_MIT-i2263021117. Check --source.")
    rows: list[Row] = []
    left_out: collections.Counter[str] = collections.Counter()
    for step in progress_bar("Reading labels", steps):
        needed = (f"{_CAMERA}.h5", f"{_CAMERA}.mp4", f"{_CAMERA}.timestamps.txt", "screen.mp4", "screen.timestamps.txt")
        if missing := next((name for name in needed if not (step / name).is_file()), None):
            left_out[f"steps without {missing}"] += 1
        elif (points_px := _read_points(step / f"{_CAMERA}.h5")) is None:
            left_out[f"steps without {_LABELS} labels"] += 1
        else:
            labelled = _step_rows(step, points_px)
            rows += labelled
            left_out["frames whose label is invalid or off the screen"] += len(points_px) - len(labelled)
    log_left_out(+left_out)
    return rows


def _read_points(path: Path) -> np.ndarray | None:
    try:
        import h5py
    except ImportError as error:
        raise missing_extra("--format eve", "eve") from error
    try:
        with h5py.File(path, "r") as file:
            if f"{_LABELS}/data" not in file:
                return None
            return np.where(file[_LABELS]["validity"][:].reshape(-1, 1), file[_LABELS]["data"][:], np.nan)
    except (OSError, KeyError) as error:
        raise UserError(f"{path} is not a readable EVE label file ({error}). Download it again.") from error


def _step_rows(step: Path, points_px: np.ndarray) -> list[Row]:
    (face_times_s, face_stamps), (screen_times_s, screen_stamps) = _clocks(step, _CAMERA), _clocks(step, "screen")
    # The stamps are on one clock for all cameras, but a row needs each video's own time.
    scene_times_s = screen_times_s[nearest_frames(screen_stamps, face_stamps)]
    screen = probe_video(step / "screen.mp4")
    participant = step.parent.name
    split = participant.rstrip("0123456789").replace("val", "validation")
    common = {"subject": participant, "session": participant, "split": split}
    common_files = {"face": step / f"{_CAMERA}.mp4", "scene": step / "screen.mp4"}
    return [
        common | common_files | {"face_time_s": face_s, "scene_time_s": scene_s, "x_px": x_px, "y_px": y_px}
        for face_s, scene_s, (x_px, y_px) in zip(face_times_s, scene_times_s, points_px.tolist(), strict=False)
        if 0 <= x_px <= screen.width and 0 <= y_px <= screen.height
    ]


def _clocks(step: Path, camera: str) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's time in its video, and its stamp."""
    path = step / f"{camera}.timestamps.txt"
    try:
        stamps = np.loadtxt(path, ndmin=1)
    except ValueError as error:
        raise UserError(f"{path} must hold one timestamp a line. Download it again.") from error
    times_s = frame_times(step / f"{camera}.mp4")
    count = min(len(times_s), len(stamps))
    if not count:
        raise UserError(f"{path} is empty. Download it again.")
    return times_s[:count], stamps[:count]
