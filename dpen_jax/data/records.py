"""A frames table's records, built on first use and read by row."""

import contextlib
import time

import filelock
import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from dpen_jax.core.files import cache_dir, is_remote
from dpen_jax.core.frames_table import SPLITS, FramesTable
from dpen_jax.core.identity import fingerprint
from dpen_jax.faces.face import Face
from dpen_jax.media.images import decode_image
from dpen_jax.models.preprocessing import Preprocessing, Sample
from tfds_dpog.build import build_records
from tfds_dpog.dpog import Dpog, source_of
from tfds_dpog.features import CONFIGS, LANDMARKS_SHAPE


class Records:
    """Indexed like the table's rows. `statuses` and `scene_sizes_px` need no record to be read."""

    def __init__(self, table: FramesTable, preprocessing: Preprocessing, records_dir: str, leads: bool = True) -> None:
        builder = _prepared(table, _builder_config(preprocessing), records_dir, leads)
        metadata = builder.info.metadata
        self._positions = np.argsort(metadata["rows"])
        self.statuses: list[str] = [metadata["statuses"][position] for position in self._positions]
        self.scene_sizes_px = np.array(metadata["scene_sizes_px"])[self._positions]
        self.preprocessing = preprocessing.model_copy(update={"face_window": tuple(metadata["face_window"])})
        self._source = builder.as_data_source(
            "+".join(split for split in SPLITS if split in builder.info.splits),
            # OpenCV decodes faster than TFDS does, and only the pictures that the network sees.
            deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES,
        )

    def sample(self, row: int) -> Sample:
        record = tf_example_pb2.Example.FromString(self._source[int(self._positions[row])]).features.feature
        views = {view: decode_image(record[view].bytes_list.value[0]) for view in self.preprocessing.view_sizes}
        face = Face(np.frombuffer(record["landmarks_px"].bytes_list.value[0], np.float32).reshape(LANDMARKS_SHAPE))
        return self.preprocessing.sample_from_views(views, face, tuple(record["frame_size_px"].int64_list.value))


def _builder_config(preprocessing: Preprocessing) -> str:
    views = set(preprocessing.view_sizes)
    return min((config for config in CONFIGS if views <= set(config.pictures)), key=lambda c: len(c.pictures)).name


def _prepared(table: FramesTable, config: str, records_dir: str, leads: bool) -> Dpog:
    folder = epath.Path(records_dir or cache_dir() / "records", fingerprint([str(epath.Path(table.path).resolve())]))
    folder.mkdir(parents=True, exist_ok=True)
    if is_remote(folder) and not leads:
        # Object stores have no locks, so the first host builds and the others wait for it.
        source = source_of(table)
        while (builder := Dpog(data_dir=folder, config=config)).info.metadata.get("source") != source:
            time.sleep(5)
        return builder
    with contextlib.nullcontext() if is_remote(folder) else filelock.FileLock(folder / f"{config}.lock"):
        return build_records(table, folder, config=config)
