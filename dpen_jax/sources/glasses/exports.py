"""Tells the trackers' exports apart, and reads the plain CSV that any other tracker can be converted to."""

from pathlib import Path

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.sheets import canonical, read_sheet
from dpen_jax.sources.glasses import pupil, smi, tobii
from dpen_jax.sources.glasses.columns import is_false, points
from dpen_jax.sources.glasses.samples import MIN_CONFIDENCE, GazeSamples, GlassesVideo

_HEAD_BYTES = 2**15


def read_gaze_export(path: PathLike, video: GlassesVideo) -> GazeSamples:
    """Reads any supported export. The format is told from the content, so files may be renamed."""
    path = Path(path)
    if not path.is_file():
        raise UserError(f"{path} is not a file. Give the path of the gaze export.")
    with path.open("rb") as file:
        head = canonical(file.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace"))
    if path.suffix.lower() == ".gz" or head.startswith("{"):
        reader = tobii.read_tobii
    else:
        reader = next((reader for column, reader in _READERS.items() if canonical(column) in head), _read_plain)
    samples = reader(path, video)
    if not np.isfinite(samples.points_px).all(axis=1).any():
        raise UserError(f"{path} holds no valid gaze. Check that it is this recording's gaze export.")
    return samples


def _read_plain(path: Path, video: GlassesVideo) -> GazeSamples:
    sheet = read_sheet(path, ["x_px", "y_px"], ["time_s", "frame", "valid", "confidence"])
    if "time_s" not in sheet and "frame" not in sheet:
        raise UserError(f"{path} has no column named time_s or frame. Add one, counted from the video's first frame.")
    points_px = points(sheet, "x_px", "y_px")
    # Many trackers write (0, 0) when they have lost the eyes.
    lost = is_false(sheet, "valid") | (sheet.numbers("confidence") < MIN_CONFIDENCE) | (points_px == 0).all(axis=1)
    points_px[lost] = np.nan
    sheet.require_pixels(points_px, "x_px and y_px", "glasses video")
    times_s = sheet.numbers("time_s") if "time_s" in sheet else video.times_of(sheet.numbers("frame"))
    return GazeSamples("plain CSV", times_s, points_px)


def _read_mobile_gaze_mapping(path: Path, video: GlassesVideo) -> GazeSamples:
    """Pupil Core's column names, but with the origin at the top left."""
    sheet = read_sheet(path, ["frame_idx", "confidence", "norm_pos_x", "norm_pos_y"], [])
    points_px = points(sheet, "norm_pos_x", "norm_pos_y") * video.size_px
    points_px[sheet.numbers("confidence") < MIN_CONFIDENCE] = np.nan
    return GazeSamples("mobileGazeMapping", video.times_of(sheet.numbers("frame_idx")), points_px)


# Each format by a column that only it has.
_READERS = {
    "x_px": _read_plain,
    "world_index": pupil.read_pupil_core,
    "gaze x [px]": pupil.read_pupil_neon,
    "POR X [px]": smi.read_smi_samples,
    "Point of Regard": smi.read_smi_raw_data,
    "norm_pos_x": _read_mobile_gaze_mapping,
}
