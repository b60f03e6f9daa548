"""Steps that the readers of delimited gaze exports share."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from dpen_jax.core.sheets import Sheet


def points(sheet: Sheet, x_column: str, y_column: str) -> np.ndarray:
    return np.stack([sheet.numbers(x_column), sheet.numbers(y_column)], axis=1)


def is_false(sheet: Sheet, column: str) -> np.ndarray:
    """Where a yes-or-no column says no. A missing column never does."""
    return np.array([cell.casefold() in ("0", "0.0", "0,0", "false", "no") for cell in sheet.text(column)], bool)


def only_rows(sheet: Sheet, keep: Sequence[bool]) -> Sheet:
    cells = {name: list(itertools.compress(column, keep)) for name, column in sheet.cells.items()}
    return dataclasses.replace(sheet, lines=list(itertools.compress(sheet.lines, keep)), cells=dict(cells))
