"""The rows that count in the score, with the model's predictions, and why the others do not."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpen_jax.core.frames_table import FrameRow
from dpen_jax.evaluation.intervals import groups
from dpen_jax.inference.table import Prediction

# The names of the model's own rows in the table of methods.
MODEL = "model"
SINGLE_FRAME = "model, single frame"


def scored_point_px(prediction: Prediction) -> tuple[float, float] | None:
    """The track's point. Where the track withholds one, the model must still answer for its own."""
    track = prediction.track
    return prediction.point_px if track.x_px is None or track.y_px is None else (track.x_px, track.y_px)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What became of one row of the split."""

    row: FrameRow
    prediction: Prediction
    skipped: str | None


@dataclasses.dataclass(frozen=True)
class Scored:
    rows: Sequence[FrameRow]
    predictions: Sequence[Prediction]

    def __len__(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def sessions(self) -> np.ndarray:
        return np.array([row.session for row in self.rows])

    def output(self, name: str) -> np.ndarray | None:
        """One of the network's outputs for every row, if it has it."""
        if not all(name in prediction.outputs for prediction in self.predictions):
            return None
        return np.array([prediction.outputs[name] for prediction in self.predictions], np.float64)

    def breakdowns(self, summarise: Callable[[np.ndarray], dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """`summarise` of the positions of each subject's rows, and of each session's."""
        names = {"by_subject": np.array([row.subject for row in self.rows]), "by_session": self.sessions}
        return {
            key: {name: summarise(positions) for name, positions in groups(values).items()}
            for key, values in names.items()
        }


@dataclasses.dataclass(frozen=True)
class Scores:
    """What a task adds to the outputs."""

    metrics: dict[str, Any]
    # Further columns of predictions.csv, with a value for each scored row.
    columns: dict[str, Sequence[Any]]
    notes: list[str]
