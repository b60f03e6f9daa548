"""Which rows a model can learn from, and their labels."""

import collections
import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from dpen_jax.core.centres import geometric_median
from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameRow, FramesTable
from dpen_jax.core.name_lists import counted
from dpen_jax.core.track import Status
from dpen_jax.core.zones import ZONE_PRESETS
from dpen_jax.data.records import Records

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Examples:
    rows: Sequence[FrameRow]
    # Each array has one entry for each of `rows`.
    labels: dict[str, np.ndarray]
    # Positions of which an epoch takes only `thinned_count`, drawn afresh each time so that none is wasted.
    thinned: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))
    thinned_count: int = 0

    def epoch(self) -> np.ndarray:
        """The positions in one epoch, with -1 for each that is to be drawn from `thinned`."""
        return np.concatenate([np.delete(np.arange(len(self)), self.thinned), np.full(self.thinned_count, -1)])

    def __len__(self) -> int:
        return len(self.rows)


def check_labels(table: FramesTable, splits: Sequence[str | None], config: Config) -> None:
    """What can be refused from the table alone, before any record is built."""
    training = [row for row in table.rows if splits[row.index] == "train"]
    if not training:
        raise UserError(f"{table.path} has no rows in the train split. Check its split column and data.protocol.")
    if config.task == "zones":
        if len(zone_names(training, config)) < 2:
            raise UserError(f"{table.path}: a zone model needs training rows with at least two names in a zone column.")
    elif not any(row.point_px for row in training):
        raise UserError(f"{table.path}: a gaze model needs x_px and y_px, and no training row has them.")
    elif not any(row.scene for row in training):
        raise UserError(f"{table.path}: a gaze model needs a scene column, and no training row has a scene.")


def zone_names(training: Sequence[FrameRow], config: Config) -> tuple[str, ...]:
    if config.task != "zones":
        return ()
    present = {row.zone for row in training if row.zone}
    return tuple(zone for zone in ZONE_PRESETS.get(config.data.zones, sorted(present)) if zone in present)


def select_examples(
    split: str, rows: Sequence[FrameRow], records: Records, config: Config, zones: Sequence[str]
) -> Examples:
    """The usable rows. The others are counted in the log, by reason."""
    reasons = [_reason_to_skip(row, records, zones) for row in rows]
    usable = [row for row, reason in zip(rows, reasons, strict=True) if reason is None]
    skipped = collections.Counter(filter(None, reasons))
    summary = ", ".join(f"{count} {reason}" for reason, count in skipped.most_common())
    if split == "train" and (not usable or skipped["label_outside_scene"] > 0.25 * len(usable)):
        raise UserError(
            f"{len(usable)} of {len(rows)} training rows are usable ({summary}). "
            "Check that faces are visible and that labels are in the scene's own pixels."
        )
    if rows:
        _log.info("%s: %s%s", split, counted(len(usable), "row"), f"; skipped {summary}" if skipped else "")
    if config.task == "gaze":
        return Examples(usable, _gaze_labels(usable, records))
    labels = {"zone": np.array([zones.index(row.zone) for row in usable], np.int32)}
    if split == "train" and config.data.balance:
        return Examples(usable, labels, *_thinned_zone(labels["zone"], zones))
    return Examples(usable, labels)


def _reason_to_skip(row: FrameRow, records: Records, zones: Sequence[str]) -> str | None:
    status = records.statuses[row.index]
    if row.duplicate:
        return "duplicate"
    if (row.zone if zones else row.point_px) is None:
        return "unlabelled"
    if status == Status.UNREADABLE or (status == Status.NO_FACE and records.preprocessing.needs_face):
        return status
    if zones:
        return None if row.zone in zones else "other_zone"
    if row.scene is None:
        return Status.NO_SCENE
    (x, y), (width, height) = row.point_px, records.scene_sizes_px[row.index].tolist()  # type: ignore[misc]
    return None if 0 <= x <= width and 0 <= y <= height else "label_outside_scene"


def _gaze_labels(rows: Sequence[FrameRow], records: Records) -> dict[str, np.ndarray]:
    sizes = records.scene_sizes_px[[row.index for row in rows]].astype(np.float32)
    points = np.array([row.point_px for row in rows], np.float32).reshape(-1, 2) / sizes
    names, sessions = np.unique([row.session for row in rows], return_inverse=True)
    centres = np.array([geometric_median(points[sessions == s]) for s in range(len(names))], np.float32).reshape(-1, 2)
    parts = {"road": centres[sessions], "offset": points - centres[sessions]}
    return {"point": points, **parts, "scene_size_px": sizes, "session": sessions.astype(np.int32)}


def _thinned_zone(zones: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, int]:
    """The commonest zone's positions, and the count of the next commonest."""
    counts = np.bincount(zones)
    commonest, kept = int(counts.argmax()), int(np.sort(counts)[-2:][0])
    if not 0 < kept < counts[commonest]:
        return np.zeros(0, int), 0
    _log.info("For balance, each epoch draws %d of the %d %s rows.", kept, counts[commonest], names[commonest])
    return np.flatnonzero(zones == commonest), kept
