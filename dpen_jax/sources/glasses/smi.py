"""SMI Eye Tracking Glasses, as BeGaze exports them."""

import re
from pathlib import Path

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.sheets import Sheet, read_sheet
from dpen_jax.sources.glasses.columns import only_rows, points
from dpen_jax.sources.glasses.samples import GazeSamples, GlassesVideo

VIDEO_TIME = "Video Time [h:m:s:ms]"
_NOMINAL_FPS = 24
_TIMECODE = re.compile(r"(\d+):(\d+):(\d+)[:.](\d+)")
# Point and event columns: of both eyes, the left and the right. Users choose which ones to export.
_SAMPLES_COLUMNS = [(f"{eye} POR X [px]", f"{eye} POR Y [px]", f"{eye} Event Info") for eye in "BLR"]
_RAW_DATA_COLUMNS = [
    (f"Point of Regard {eye} X [px]", f"Point of Regard {eye} Y [px]", f"Category {eye}")
    for eye in ("Binocular", "Left", "Right")
]


def read_smi_samples(path: Path, video: GlassesVideo) -> GazeSamples:
    """`Samples.txt`. Its `Time` does not line up with the video, so the `Frame` timecode is used."""
    sheet = read_sheet(path, ["Frame"], ["Type", *(name for eye in _SAMPLES_COLUMNS for name in eye)])
    sheet, seconds, frames = _timed_rows(only_rows(sheet, [t.upper() != "MSG" for t in sheet.text("Type")]), "Frame")
    frames = frames + seconds * max(_NOMINAL_FPS, frames.max() + 1)
    # A video exported from BeGaze starts at the first sample's timecode; the recorded one starts at zero.
    first = min(0, frames.min(), key=lambda first: abs(frames.max() - first + 1 - len(video.frame_times_s)))
    return GazeSamples("SMI ETG", video.times_of(frames - first), _gaze(sheet, _SAMPLES_COLUMNS))


def read_smi_raw_data(path: Path, video: GlassesVideo) -> GazeSamples:
    """The raw data export of newer BeGaze versions."""
    sheet = read_sheet(path, [VIDEO_TIME], ["Participant", *(name for eye in _RAW_DATA_COLUMNS for name in eye)])
    sheet, seconds, milliseconds = _timed_rows(sheet, VIDEO_TIME)
    if len(set(sheet.text("Participant"))) > 1:
        raise UserError(f"{path} holds several participants. Export one file for each recording.")
    return GazeSamples("SMI ETG", seconds + milliseconds / 1000, _gaze(sheet, _RAW_DATA_COLUMNS))


def _timed_rows(sheet: Sheet, column: str) -> tuple[Sheet, np.ndarray, np.ndarray]:
    """The rows that have a timecode, its whole seconds, and its last field."""
    timecodes = [_TIMECODE.fullmatch(cell) for cell in sheet.text(column)]
    if not any(timecodes):
        raise UserError(f"{sheet.path}: {column} holds no timecodes like 00:01:23:04. Export it again from BeGaze.")
    fields = np.array([timecode.groups() for timecode in timecodes if timecode], int)
    return only_rows(sheet, list(map(bool, timecodes))), fields[:, :3] @ [3600, 60, 1], fields[:, 3]


def _gaze(sheet: Sheet, columns: list[tuple[str, str, str]]) -> np.ndarray:
    both, *single = columns
    exported = [both] if both[0] in sheet else [eye for eye in single if eye[0] in sheet]
    if not exported or any(y not in sheet for _, y, _ in exported):
        raise UserError(f"{sheet.path} has no columns {both[0]} and {both[1]}. Export them from BeGaze.")
    eyes_px = np.stack([points(sheet, x, y) for x, y, _ in exported])
    # A lost eye is written as (0, 0).
    eyes_px[(eyes_px == 0).all(axis=2)] = np.nan
    for _, _, event in columns:
        eyes_px[:, [cell.casefold() == "blink" for cell in sheet.text(event)]] = np.nan
    return np.ma.masked_invalid(eyes_px).mean(axis=0).filled(np.nan)
