"""Which rows of a table are scored, and what they share with the model's training."""

import collections
import dataclasses
from collections.abc import Sequence

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import SPLITS, FrameRow, FramesTable
from dpen_jax.core.identity import content_fingerprint, rows_fingerprint
from dpen_jax.core.protocols import assign_splits
from dpen_jax.models.bundle import Bundle

ALL = "all"
OTHER_TABLE = "other_table"


class TrainedSessions(UserError):
    """The rows to score come from sessions that the model was trained on."""


@dataclasses.dataclass(frozen=True)
class Selection:
    rows: Sequence[FrameRow]
    split: str
    # The training protocol on the model's own table, and OTHER_TABLE on any other.
    protocol: str
    # Told by name: nothing else identifies a driver.
    shared_subjects: list[str]
    # Told by their media, since names such as "s1" recur.
    trained_sessions: list[str]


def select_rows(table: FramesTable, bundle: Bundle, split: str, allow_trained_sessions: bool) -> Selection:
    """The split's rows. A table with no splits that the model was not trained on is scored whole."""
    if split not in (*SPLITS, ALL):
        raise UserError(f"--split is {split!r}. Use {', '.join(SPLITS)} or {ALL}.")
    provenance = bundle.provenance
    own_table = rows_fingerprint(table) == provenance.table
    splits = assign_splits(table, bundle.config) if own_table else [row.split for row in table.rows]
    if not any(splits):
        split = ALL
    rows = [row for row in table.rows if split in (ALL, splits[row.index])]
    if not rows:
        present = " or ".join(name for name in (*SPLITS, ALL) if name in splits or name == ALL)
        raise UserError(f"{table.path} has no {split} rows. Choose --split {present}.")
    protocol = provenance.protocol if own_table else OTHER_TABLE
    trained = _trained_sessions(whole_sessions(table, rows), bundle)
    # Sharing sessions is the very point of the time protocol.
    if trained and not allow_trained_sessions and (protocol, split) != ("time", "test"):
        raise TrainedSessions(
            f"the model was trained on {len(trained)} of the sessions to be scored ({', '.join(trained[:5])}), which "
            "flatters it. Score other sessions, or pass --allow_trained_sessions."
            + (
                ""
                if own_table or any(splits)
                else f"\n{table.path} is not the table as it was at training, and has no splits."
            )
        )
    shared = sorted({row.subject for row in rows if row.subject in provenance.subjects or row.session in trained})
    return Selection(rows, split, protocol, shared, trained)


def whole_sessions(table: FramesTable, rows: Sequence[FrameRow]) -> list[FrameRow]:
    """Every row of the sessions that `rows` come from."""
    sessions = {row.session for row in rows}
    return [row for row in table.rows if row.session in sessions]


def _trained_sessions(rows: Sequence[FrameRow], bundle: Bundle) -> list[str]:
    trained_media = {file for files in bundle.provenance.sessions.values() for file in files}
    paths: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for row in rows:
        paths[row.session][row.face.path] = None
    # One match settles a session, so most of a trained session's files are never read.
    return sorted(name for name, own in paths.items() if not trained_media.isdisjoint(map(content_fingerprint, own)))
