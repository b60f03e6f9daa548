"""The two units of work in a build: finding a session's faces, and writing a shard."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2

from dpen_jax.core.buckets import staged_anywhere
from dpen_jax.core.frames_table import FrameRow
from dpen_jax.core.track import Status
from dpen_jax.faces.crops import Window, cut_views
from dpen_jax.faces.face import Face
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.media.frames import read_frames, reading_runs
from dpen_jax.media.images import UnreadableMedia, encode_jpeg
from tfds_dpog.features import FULL_FRAMES, LANDMARKS_SHAPE, DpogConfig, record_features

_MIN_SHARD_ROWS, _USUAL_SHARD_ROWS = 32, 1024
_SHARDS_FOR_PARALLEL_WORK = 16
# A reader keeps every shard open, and a process may often have only 1024 open files.
_MAX_SHARDS_IN_SPLIT = 256
_NO_FRAME = np.zeros((8, 8, 3), np.uint8)

# A face, and its frame's (width, height).
FoundFace = tuple[Face, tuple[int, int]]
FaceLookup = Callable[[FrameRow], FoundFace | None]


@dataclasses.dataclass(frozen=True)
class Shard:
    path: str
    rows: Sequence[FrameRow]
    window: Window
    config: DpogConfig
    file_format: str


@dataclasses.dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one row."""

    row: int
    status: str
    scene_size_px: tuple[int, int]
    problem: str | None


def find_faces(rows: Sequence[FrameRow]) -> FaceLookup:
    """Finds the rows' faces. The landmarks stay on disk until they are looked up."""
    found, positions = find_table_faces(rows), {row.index: position for position, row in enumerate(rows)}

    def face_of(row: FrameRow) -> FoundFace | None:
        face = found.face(positions[row.index])
        return (face, found.frame_size(positions[row.index])) if face else None

    return face_of


def group_into_shards(rows: Sequence[FrameRow]) -> list[list[FrameRow]]:
    """Rows in the order that decodes fastest. The grouping depends on the table alone, not on the machine."""
    ordered = [rows[i] for run in reading_runs([row.face for row in rows]) for i in run]
    size = min(math.ceil(len(rows) / _SHARDS_FOR_PARALLEL_WORK), _USUAL_SHARD_ROWS)
    size = max(size, _MIN_SHARD_ROWS, math.ceil(len(rows) / _MAX_SHARDS_IN_SPLIT))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def write_shard(
    shard: Shard, faces: Iterable[FoundFace | None], on_record: Callable[[], object] = lambda: None
) -> list[Outcome]:
    """`faces` has an entry for each of the shard's rows."""
    features = record_features(shard.config)
    outcomes = []

    def serialized() -> Iterator[tuple[int, bytes]]:
        for record, outcome in _records(shard, (found[0] if found else None for found in faces)):
            # TFDS orders the fields differently in each process. Sorted, equal records are equal bytes.
            example = tf_example_pb2.Example.FromString(features.serialize_example(record))
            yield outcome.row, example.SerializeToString(deterministic=True)
            outcomes.append(outcome)
            on_record()

    adapter = tfds.core.file_adapters.ADAPTER_FOR_FORMAT[tfds.core.FileFormat(shard.file_format)]
    # ArrayRecord reads from buckets but cannot write to them.
    with staged_anywhere(shard.path) as draft:
        try:
            adapter.write_examples(draft, serialized())
        except RuntimeError as error:
            # This is how ArrayRecord reports a full disk.
            raise OSError(str(error).split(";")[0]) from error
    return outcomes


def _records(shard: Shard, faces: Iterable[Face | None]) -> Iterator[tuple[dict[str, Any], Outcome]]:
    reads_scene = shard.config.reads_scene
    scenes = read_frames([row.scene for row in shard.rows if row.scene and reads_scene])
    frames = read_frames([row.face for row in shard.rows])
    for row, face, frame in zip(shard.rows, faces, frames, strict=True):
        scene = next(scenes) if row.scene and reads_scene else None
        problem = next((str(image) for image in (frame, scene) if isinstance(image, UnreadableMedia)), None)
        frame_image, scene_image = (image if isinstance(image, np.ndarray) else None for image in (frame, scene))
        if problem:
            status = Status.UNREADABLE
        elif face is None and shard.config.finds_faces:
            status = Status.NO_FACE
        else:
            # A zone table has no scenes at all, and lacks nothing.
            status = Status.NO_SCENE if reads_scene and scene is None and row.zone is None else Status.OK
        record = {
            "row": row.index,
            "subject": row.subject,
            "session": row.session,
            "status": str(status),
            "face_time_s": math.nan if row.face.time_s is None else row.face.time_s,
            "scene_time_s": math.nan if row.scene is None or row.scene.time_s is None else row.scene.time_s,
            "frame_size_px": np.array(_size(frame_image), np.int32),
            "scene_size_px": np.array(_size(scene_image), np.int32),
            "point_px": np.array(row.point_px or (math.nan, math.nan), np.float32),
            "zone": row.zone or "",
            "landmarks_px": np.asarray(face.landmarks_px) if face else np.full(LANDMARKS_SHAPE, np.nan, np.float32),
            **_pictures(shard, frame_image, scene_image, face),
        }
        yield record, Outcome(row.index, str(status), _size(scene_image), problem)


def _pictures(shard: Shard, frame: np.ndarray | None, scene: np.ndarray | None, face: Face | None) -> dict[str, bytes]:
    if shard.config.pictures == FULL_FRAMES:
        images = dict(zip(FULL_FRAMES, (frame, scene), strict=True))
        return {name: encode_jpeg(_NO_FRAME if image is None else image) for name, image in images.items()}
    views = cut_views(shard.config.pictures, frame, scene, face, shard.window)
    return {name: encode_jpeg(image) for name, image in views.items()}


def _size(image: np.ndarray | None) -> tuple[int, int]:
    return (0, 0) if image is None else (image.shape[1], image.shape[0])
