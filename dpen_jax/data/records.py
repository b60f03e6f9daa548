"""A frames table's records, built on first use and read by row."""

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from dpen_jax.core import hosts
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import cache_dir
from dpen_jax.core.frames_table import SPLITS, FramesTable
from dpen_jax.core.identity import fingerprint
from dpen_jax.faces.face import Face
from dpen_jax.media.images import decode_image
from dpen_jax.models.preprocessing import Preprocessing, Sample
from tfds_dpog.build import build_records, open_records
from tfds_dpog.dpog import Dpog, location_of
from tfds_dpog.features import CONFIGS, LANDMARKS_SHAPE


class Records:
    """Indexed like the table's rows. `statuses` and `scene_sizes_px` need no record to be read.

    In a cluster, every process must construct it.
    """

    def __init__(self, table: FramesTable, preprocessing: Preprocessing, records_dir: str) -> None:
        builder = _prepared(table, _builder_config(preprocessing), records_dir)
        self._folder, metadata = builder.data_dir, builder.info.metadata
        self._positions = np.argsort(metadata["rows"])
        self.statuses: list[str] = [metadata["statuses"][position] for position in self._positions]
        hosts.check_same(fingerprint(self.statuses), "usable rows, so their copies of the media differ")
        self.scene_sizes_px = np.array(metadata["scene_sizes_px"])[self._positions]
        self.preprocessing = preprocessing.model_copy(update={"face_window": tuple(metadata["face_window"])})
        self._source = builder.as_data_source(
            "+".join(split for split in SPLITS if split in builder.info.splits),
            # OpenCV decodes faster than TFDS does, and only the pictures that the network sees.
            deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES,
        )

    def sample(self, row: int) -> Sample:
        try:
            record = tf_example_pb2.Example.FromString(self._source[int(self._positions[row])]).features.feature
        except (RuntimeError, IndexError) as error:
            raise UserError(
                f"cannot read the records in {self._folder}: {str(error).splitlines()[0][:200]}\n"
                "If that happens again, delete that folder; the same command rebuilds it."
            ) from error
        if record["row"].int64_list.value[0] != row:
            raise UserError(f"{self._folder} was rebuilt from another state of the table while this run was using it.")
        views = {view: decode_image(record[view].bytes_list.value[0]) for view in self.preprocessing.view_sizes}
        face = Face(np.frombuffer(record["landmarks_px"].bytes_list.value[0], np.float32).reshape(LANDMARKS_SHAPE))
        return self.preprocessing.sample_from_views(views, face, tuple(record["frame_size_px"].int64_list.value))


def _builder_config(preprocessing: Preprocessing) -> str:
    views = set(preprocessing.view_sizes)
    return min((config for config in CONFIGS if views <= set(config.pictures)), key=lambda c: len(c.pictures)).name


def _prepared(table: FramesTable, config: str, records_dir: str) -> Dpog:
    """Process 0 builds. Another host opens no media if it can see those records, and else builds its own."""
    folder = epath.Path(records_dir or cache_dir() / "records", fingerprint([location_of(table)]))
    builder = build_records(table, folder, config=config) if hosts.leads() else None
    leaders_folder, source = hosts.gather(builder and (str(folder), builder.info.metadata["source"]))[0]
    builder = builder or open_records(leaders_folder, config)
    if builder is None or builder.info.metadata["source"] != source:
        return build_records(table, folder, config=config)
    return builder
