"""Fits a gaze model's radius, by running the very predictor that users run on sessions it has not seen."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from dpen_jax.core.frames_table import FrameRow, FramesTable
from dpen_jax.inference.table import predict_table
from dpen_jax.models.bundle import Bundle, Radii

_log = logging.getLogger(__name__)
_COVERAGE = 0.9


def fit_radii(
    bundle: Bundle, table: FramesTable, validation: Sequence[FrameRow], trained: Collection[str]
) -> Radii | None:
    """Validation rows of the `trained` sessions are left out: they would promise too much."""
    unseen = [row for row in validation if row.session not in trained]
    sessions = {row.session for row in unseen}
    whole_sessions = [row for row in table.rows if row.session in sessions]
    predictions = dict(zip(whole_sessions, predict_table(whole_sessions, [bundle]), strict=True)) if unseen else {}
    errors = []
    for row in unseen:
        found = predictions[row]
        if found.point_px and found.scene_size_px:
            points_px = np.array([found.outputs["point"] * found.scene_size_px, found.point_px])
            errors.append(np.linalg.norm(points_px - row.point_px, axis=1) / found.scene_size_px[0])
    if not errors:
        _log.info("No validation session is apart from training, so this model gives no radius_px.")
        return None
    # Errors differ more between drivers than within one, and these drivers also chose the checkpoint.
    level = _COVERAGE + (1 - _COVERAGE) / (len({row.subject for row in unseen}) + 1)
    single_frame, with_session = np.quantile(errors, level, axis=0).tolist()
    return Radii(single_frame=single_frame, with_session=with_session)
