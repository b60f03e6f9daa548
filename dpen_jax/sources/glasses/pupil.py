"""Pupil Labs' glasses: Core, and Invisible and Neon."""

from pathlib import Path

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.sheets import Sheet, read_sheet
from dpen_jax.sources.glasses.columns import is_false, points
from dpen_jax.sources.glasses.samples import MIN_CONFIDENCE, GazeSamples, GlassesVideo

_STAMP = "timestamp [ns]"


def read_pupil_core(path: Path, video: GlassesVideo) -> GazeSamples:
    """`gaze_positions.csv`. Its clock can step back, so samples go by the frame they belong to."""
    sheet = read_sheet(path, ["world_index", "confidence", "norm_pos_x", "norm_pos_y"], [])
    fractions = points(sheet, "norm_pos_x", "norm_pos_y")
    # The origin is at the bottom left.
    fractions[:, 1] = 1 - fractions[:, 1]
    fractions[~(sheet.numbers("confidence") >= MIN_CONFIDENCE)] = np.nan
    return GazeSamples("Pupil Core", video.times_of(sheet.numbers("world_index")), fractions * video.size_px)


def read_pupil_neon(path: Path, video: GlassesVideo) -> GazeSamples:
    """`gaze.csv` of Neon or Invisible, with `world_timestamps.csv` beside it."""
    sheet = read_sheet(path, [_STAMP, "gaze x [px]", "gaze y [px]"], ["worn", "blink id"])
    world = path.with_name("world_timestamps.csv")
    if not world.is_file():
        raise UserError(f"{path} needs world_timestamps.csv beside it. Copy it from the same export.")
    frame_stamps_ns = _stamps_ns(read_sheet(world, [_STAMP], []))
    times_s, frames_s = ((stamps - frame_stamps_ns[0]) / 1e9 for stamps in (_stamps_ns(sheet), frame_stamps_ns))
    if len(frames_s) == len(video.frame_times_s):
        # A video that was converted to a steady rate keeps its frames but not their times.
        times_s += np.interp(times_s, frames_s, video.frame_times_s - frames_s)
    points_px = points(sheet, "gaze x [px]", "gaze y [px]")
    points_px[is_false(sheet, "worn") | ~np.isnan(sheet.numbers("blink id"))] = np.nan
    return GazeSamples("Pupil Neon or Invisible", times_s, points_px)


def _stamps_ns(sheet: Sheet) -> np.ndarray:
    sheet.require_rows()
    cells = sheet.text(_STAMP)
    for row, cell in enumerate(cells):
        if not (cell.isdecimal() and int(cell) < 2**63):
            raise sheet.error(row, f"{_STAMP} is {cell!r}. Spreadsheets round such numbers: use the original export.")
    return np.array(cells, np.int64)
