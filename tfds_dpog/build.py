"""Builds records, or reuses them while the table and its media are unchanged."""

import contextlib
import importlib.util
import io
from collections.abc import Sequence

import tensorflow_datasets as tfds
from etils import epath

from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.core.files import PathLike
from dpen_jax.core.frames_table import FramesTable
from tfds_dpog.dpog import Dpog, source_of
from tfds_dpog.runners import beam_settings


def build_records(
    table: FramesTable,
    data_dir: PathLike,
    *,
    config: str = "gaze",
    file_format: str = "array_record",
    beam_options: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Dpog:
    """Returns the prepared builder. Records of an earlier state of the same table are rebuilt."""
    if file_format == "tfrecord" and not importlib.util.find_spec("tensorflow"):
        raise missing_extra("Writing TFRecord files", "tensorflow")
    beam = {} if beam_options is None else beam_settings(beam_options)
    builder = Dpog(data_dir=data_dir, config=config)
    if builder.is_prepared():
        built, same_format = builder.info.metadata, builder.info.file_format.value == file_format
        if same_format and built["source"] == source_of(table):
            return builder
        if not overwrite and not (same_format and built["table"] == str(epath.Path(table.path).resolve())):
            raise UserError(
                f"{builder.data_dir} holds {builder.info.file_format.value} records of {built['table']}. "
                "Choose another --data_dir, or pass --overwrite."
            )
        builder.data_path.rmtree()
    builder = Dpog(table=table, data_dir=data_dir, config=config, file_format=file_format)
    # TFDS prints a download size, although nothing is downloaded.
    with contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False, **beam))
    return builder
