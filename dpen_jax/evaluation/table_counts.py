"""What a frames table holds, split by split: the DPEN paper's Table 1 and the zone paper's Table III."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dpen_jax.core.frames_table import SPLITS, FrameRow, is_video
from dpen_jax.core.sheets import Sheet

EXTRA_COLUMNS = ("clip", "glasses_x_px")
# Without a clip column, a longer gap between two rows of a video starts a new clip.
_CLIP_GAP_S = 5.0


def count_table(
    rows: Sequence[FrameRow], splits: Sequence[str | None], extras: Sheet, points: Mapping[int, tuple[float, float]]
) -> dict[str, dict[str, Any]]:
    """Counts for each split and the total. `points` has the rows whose label lies inside their scene."""
    parts = {name: [row for row in rows if splits[row.index] == name] for name in SPLITS if name in splits}
    clips = extras.text("clip") if "clip" in extras else None
    tracked = ~np.isnan(extras.numbers("glasses_x_px")) if "glasses_x_px" in extras else None
    counts = {}
    for name, members in (parts | {"total": list(rows)}).items():
        distinct = [row for row in members if not row.duplicate]
        counts[name] = {
            "subjects": len({row.subject for row in distinct}),
            "sessions": len({row.session for row in distinct}),
            "clips": len({(row.session, clips[row.index]) for row in distinct}) if clips else _clips_by_time(distinct),
            "frames": len(distinct),
            "duplicates": len(members) - len(distinct),
            "with_glasses_point": None if tracked is None else sum(bool(tracked[row.index]) for row in distinct),
            "with_point": sum(row.point_px is not None for row in distinct),
            "with_point_in_scene": sum(row.index in points for row in distinct),
            "zones": dict(collections.Counter(row.zone for row in distinct if row.zone).most_common()),
        }
    return counts


def _clips_by_time(rows: Sequence[FrameRow]) -> int:
    times_s = collections.defaultdict(list)
    for row in rows:
        if is_video(row.face):
            times_s[row.face.path].append(row.face.time_s or 0.0)
    return sum(1 + int((np.diff(sorted(times)) > _CLIP_GAP_S).sum()) for times in times_s.values())
