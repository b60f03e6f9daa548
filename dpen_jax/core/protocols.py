"""Split protocols: which rows train, validate and test."""

import collections
import math
import random
from collections.abc import Iterable, Sequence

from dpen_jax.core.config import Config, DataConfig
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameRow, FramesTable

# With fewer drivers than this, giving one up for validation costs more than it tells.
_SUBJECTS_TO_SPARE_ONE = 8


def protocol_name(table: FramesTable, config: Config) -> str:
    """The config's protocol, with "auto" resolved."""
    if config.data.protocol != "auto":
        return config.data.protocol
    return "table" if table.has_splits else "subject"


def assign_splits(table: FramesTable, config: Config) -> list[str | None]:
    """Each row's split. Validation rows come out of the training rows, never out of the test rows."""
    data, rows = config.data, table.rows
    protocol = protocol_name(table, config)
    if protocol == "table":
        if not table.has_splits:
            raise UserError(f"{table.path} has no split column. Add one, or choose another --config.data.protocol.")
        splits = [row.split for row in rows]
    else:
        test = _test_rows(table, protocol, data)
        splits = ["test" if row.index in test else "train" for row in rows]
    if "validation" not in splits:
        training = [row for row in rows if splits[row.index] == "train"]
        by_driver = _validates_by_driver(config, protocol, len({row.subject for row in training}))
        for index in _validation_rows(training, data, by_driver):
            splits[index] = "validation"
    return splits


def _test_rows(table: FramesTable, protocol: str, data: DataConfig) -> set[int]:
    rows = table.rows
    subjects = sorted({row.subject for row in rows})
    draw = random.Random(data.split_seed)
    if protocol == "time":
        return _session_endings(rows, data.test_fraction)
    if protocol == "session":
        # The DPEN paper's rule: one session of each driver who has several.
        sessions = [sorted({row.session for row in rows if row.subject == subject}) for subject in subjects]
        chosen = {draw.choice(own) for own in sessions if len(own) > 1}
        return {row.index for row in rows if row.session in chosen}
    if protocol == "subject":
        count = min(math.ceil(data.test_fraction * len(subjects) - 1e-9), len(subjects) - 1)
        chosen = set(draw.sample(subjects, count))
    elif data.held_out_subject in subjects:
        chosen = {data.held_out_subject}
    else:
        raise UserError(
            f"{table.path} has no subject {data.held_out_subject!r}. "
            f"Set --config.data.held_out_subject to one of: {', '.join(subjects[:20])}."
        )
    return {row.index for row in rows if row.subject in chosen}


def _validates_by_driver(config: Config, protocol: str, subject_count: int) -> bool:
    if config.task == "zones" or protocol == "time":
        return False
    if config.model.network == "dpen_plus":
        # Its radius is only honest if it is fitted on drivers it has not seen.
        return subject_count >= _SUBJECTS_TO_SPARE_ONE // 2
    return protocol in ("subject", "leave_one_out") and subject_count >= _SUBJECTS_TO_SPARE_ONE


def _validation_rows(training: Sequence[FrameRow], data: DataConfig, by_driver: bool) -> set[int]:
    subjects = sorted({row.subject for row in training})
    if by_driver:
        chosen = random.Random(data.split_seed).sample(subjects, math.ceil(data.validation_fraction * len(subjects)))
        return {row.index for row in training if row.subject in chosen}
    return _session_endings(training, data.validation_fraction)


def _session_endings(rows: Iterable[FrameRow], fraction: float) -> set[int]:
    """The last rows of each session, in time. Stills have no time: each zone's last rows in the table are taken."""
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row.session, row.zone if row.face.time_s is None else None].append(row)
    endings: set[int] = set()
    for group in groups.values():
        if group[0].face.time_s is not None:
            group.sort(key=lambda row: row.face.playing_order)
        count = min(round(fraction * len(group)), len(group) - 1)
        endings.update(row.index for row in group[len(group) - count :])
    return endings
