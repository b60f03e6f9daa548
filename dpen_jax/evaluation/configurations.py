"""The zone paper's Columbia analysis: how people who hold one pose and gaze are spread over the zones."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FramesTable
from dpen_jax.core.sheets import read_sheet
from dpen_jax.core.track import Status
from dpen_jax.evaluation.metrics import normalised_entropy
from dpen_jax.evaluation.scored import Outcome

COLUMBIA_COLUMNS = ("head_pose_deg", "gaze_horizontal_deg", "gaze_vertical_deg")
MAX_CONFIGURATIONS = 1000


def read_configurations(table: FramesTable, columns: Sequence[str]) -> dict[str, list[str]]:
    """The table's cells in the given columns or, with none given, in Columbia Gaze's if it has them."""
    sheet = read_sheet(table.path, required=("subject", "session", "face", *columns), optional=COLUMBIA_COLUMNS)
    if not columns and all(column in sheet for column in COLUMBIA_COLUMNS):
        columns = COLUMBIA_COLUMNS
    cells = {column: sheet.text(column) for column in columns}
    if (count := len(set(zip(*cells.values(), strict=True)))) > MAX_CONFIGURATIONS:
        raise UserError(
            f"{table.path} has {count:,} combinations of {', '.join(columns)}; the limit is {MAX_CONFIGURATIONS:,}. "
            "Give --group_by columns that many rows share."
        )
    return cells


def analyse_configurations(
    cells: dict[str, list[str]], outcomes: Sequence[Outcome], zones: Sequence[str]
) -> dict[str, Any]:
    """A histogram of the answers and its normalised entropy, for each combination of the cells."""
    members = collections.defaultdict(list)
    for outcome in outcomes:
        if outcome.skipped not in ("duplicate", Status.UNREADABLE):
            members[tuple(column[outcome.row.index] for column in cells.values())].append(outcome.prediction.track.zone)
    groups = []
    for values in sorted(members, key=lambda values: list(map(_in_numeric_order, values))):
        counts = np.array([members[values].count(zone) for zone in zones])
        groups.append(
            {
                "values": list(values),
                "count": len(members[values]),
                "unanswered": members[values].count(None),
                "shares": counts / len(members[values]),
                "commonest_zone": zones[int(counts.argmax())] if counts.any() else None,
                "entropy": normalised_entropy(counts),
            }
        )
    entropies = [group["entropy"] for group in groups if group["commonest_zone"]]
    mean_entropy = np.mean(entropies) if entropies else None
    return {"columns": list(cells), "zones": list(zones), "mean_entropy": mean_entropy, "groups": groups}


def _in_numeric_order(cell: str) -> tuple[float, str]:
    try:
        return float(cell.replace(",", ".")), cell
    except ValueError:
        return np.inf, cell
