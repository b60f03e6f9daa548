"""Predictions for the rows of a frames table."""

import collections
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import FrameRow, FrameSource, is_video, read_frames_table
from dpen_jax.core.parallel import core_count, map_ahead
from dpen_jax.core.progress import progress_bar
from dpen_jax.core.track import Status, track_writer
from dpen_jax.faces.table_faces import TableFaces, find_table_faces
from dpen_jax.inference import summary
from dpen_jax.inference.observations import Models, Observation, Pending
from dpen_jax.inference.outputs import check_outputs
from dpen_jax.inference.session import Prediction, Session
from dpen_jax.inference.settings import PredictSettings
from dpen_jax.media.frames import frame_size, read_frames, reading_runs
from dpen_jax.media.images import UnreadableMedia

if TYPE_CHECKING:
    from dpen_jax.models.bundle import Bundle

__all__ = ["Prediction", "predict_table", "write_table_track"]

# An accelerator pads any batch over 16 to this size.
_BATCH = 256
# Each reader holds the crops of a whole run, up to a megabyte a row.
_ROWS_IN_RUN, _MAX_READERS = 256, 8
_log = logging.getLogger(__name__)


def predict_table(
    rows: Sequence[FrameRow], bundles: "Sequence[Bundle | PathLike]" = (), settings: PredictSettings | None = None
) -> list[Prediction]:
    """One prediction for each row, in order. Pass whole sessions: their rows inform each other."""
    run = _TableRun(rows, Models(bundles), settings or PredictSettings())
    predictions = run.predict()
    if run.faces:
        for index, prediction in enumerate(predictions):
            prediction.face = run.faces.face(index)
    return predictions


def write_table_track(
    table: PathLike,
    out: PathLike,
    models: "Sequence[Bundle | PathLike]" = (),
    settings: PredictSettings | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Writes the track of a frames table. `frame` counts the table's rows from 0."""
    rows = read_frames_table(table).rows
    media = {source.path for row in rows for source in (row.face, row.scene) if source}
    check_outputs(out, None, [table, *media], overwrite)
    loaded = Models(models)
    loaded.check_scene(any(row.scene for row in rows), f"Add a scene column to {table}.")
    run = _TableRun(rows, loaded, settings or PredictSettings())
    predictions = run.predict()
    statuses = collections.Counter(prediction.track.status for prediction in predictions)
    if statuses[Status.UNREADABLE] == len(rows):
        raise UserError(f"none of the face pictures in {table} can be read. Paths are relative to the table.")
    with track_writer(out) as write_row:
        for prediction in predictions:
            write_row(prediction.track)
    summary.log_run(out, statuses, [] if loaded.zones else run.sessions)


class _TableRun:
    def __init__(self, rows: Sequence[FrameRow], models: Models, settings: PredictSettings) -> None:
        self._rows, self._models, self._settings = rows, models, settings
        self.faces: TableFaces | None = find_table_faces(rows, settings.camera) if models.needs_face else None
        self.sessions: list[Session] = []
        self._problems: dict[int, str] = {}
        self._scene_size = functools.cache(_header_size)

    def predict(self) -> list[Prediction]:
        observations = self._observe()
        if self._problems:
            line, problem = min(self._problems.items())
            _log.warning("Rows with a picture that cannot be read: %d. Line %d: %s", len(self._problems), line, problem)
        members = collections.defaultdict(list)
        for index in sorted(range(len(self._rows)), key=lambda index: self._rows[index].face.playing_order):
            members[self._rows[index].session].append(index)
        predictions: dict[int, Prediction] = {}
        for name, indices in members.items():
            session = Session(name, self._models, self._settings)
            predictions.update(zip(indices, session.whole([observations.pop(i) for i in indices]), strict=True))
            self.sessions.append(session)
        return [predictions[index] for index in range(len(self._rows))]

    def _observe(self) -> dict[int, Observation]:
        whole_runs = reading_runs([row.face for row in self._rows])
        runs = [run[start : start + _ROWS_IN_RUN] for run in whole_runs for start in range(0, len(run), _ROWS_IN_RUN)]
        pending = itertools.chain.from_iterable(map_ahead(self._prepare, runs, min(core_count(), _MAX_READERS)))
        observations: list[Observation] = []
        with progress_bar("Predicting", total=len(self._rows), unit="frame") as bar:
            while batch := list(itertools.islice(pending, _BATCH)):
                observations += self._models.run(batch)
                bar.update(len(batch))
        return dict(zip(itertools.chain.from_iterable(runs), observations, strict=True))

    def _prepare(self, run: Sequence[int]) -> list[Pending]:
        rows = [self._rows[index] for index in run]
        face_images = _pictures([row.face if self._models.needs_pictures else None for row in rows])
        scene_images = _pictures([row.scene if self._models.needs_scene else None for row in rows])
        return list(map(self._prepare_row, run, face_images, scene_images))

    def _prepare_row(
        self, index: int, image: np.ndarray | UnreadableMedia | None, scene: np.ndarray | UnreadableMedia | None
    ) -> Pending:
        row, camera = self._rows[index], self._settings.camera
        observation = Observation(row.index, row.face.time_s, row.scene.time_s if row.scene else None)
        if isinstance(image, UnreadableMedia) or (self.faces and self.faces.problem(index)):
            self._problems[row.line] = (self.faces and self.faces.problem(index)) or str(image)
            observation.fail(Status.UNREADABLE)
            return Pending(observation, {})
        if isinstance(scene, np.ndarray):
            observation.scene_size_px = (scene.shape[1], scene.shape[0])
        elif row.scene and self.faces:
            scene_size = scene or self._scene_size(FrameSource(row.scene.path, 0 if is_video(row.scene) else None))
            if isinstance(scene_size, UnreadableMedia):
                self._problems[row.line] = str(scene_size)
            else:
                observation.scene_size_px = scene_size
        face, size = (self.faces.face(index), self.faces.frame_size(index)) if self.faces else (None, (0, 0))
        image = None if image is None else camera.unmirrored(image)
        scene = scene if isinstance(scene, np.ndarray) else None
        return self._models.prepare(observation, face, size, image, scene, camera.mirrored)


def _pictures(sources: Sequence[FrameSource | None]) -> Iterator[np.ndarray | UnreadableMedia | None]:
    pictures = read_frames(filter(None, sources))
    return (next(pictures) if source else None for source in sources)


def _header_size(source: FrameSource) -> tuple[int, int] | UnreadableMedia:
    try:
        return frame_size(source)
    except UnreadableMedia as error:
        return error
