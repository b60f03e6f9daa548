"""The track: where the driver looks, one row for each face frame."""

import contextlib
import dataclasses
import enum
import operator
from collections.abc import Callable, Iterator

from dpen_jax.core.files import PathLike
from dpen_jax.core.sheets import sheet_writer


class Status(enum.StrEnum):
    OK = "ok"
    NO_FACE = "no_face"
    NO_SCENE = "no_scene"
    UNREADABLE = "unreadable"
    # The face is not inside the fixed window that the model was trained with.
    OUTSIDE_WINDOW = "outside_window"


@dataclasses.dataclass(slots=True)
class TrackRow:
    """What is unknown is None. Left and right are the driver's own; angles grow to the driver's right and up."""

    session: str
    frame: int
    time_s: float | None = None
    scene_time_s: float | None = None
    status: str = Status.OK
    x_px: float | None = None
    y_px: float | None = None
    radius_px: float | None = None
    zone: str | None = None
    zone_confidence: float | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    eye_openness: float | None = None
    left_eye_x_px: float | None = None
    left_eye_y_px: float | None = None
    right_eye_x_px: float | None = None
    right_eye_y_px: float | None = None


TRACK_COLUMNS = tuple(field.name for field in dataclasses.fields(TrackRow))


@contextlib.contextmanager
def track_writer(path: PathLike) -> Iterator[Callable[[TrackRow], None]]:
    cells = operator.attrgetter(*TRACK_COLUMNS)
    with sheet_writer(path, TRACK_COLUMNS) as write_row:
        yield lambda row: write_row(cells(row))
