"""Builds records, or reuses them while the table and its media are unchanged."""

import contextlib
import io
import json
from collections.abc import Iterator, Sequence

import tensorflow_datasets as tfds
from etils import epath

from dpen_jax.core.buckets import configure_bucket_client
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, is_remote
from dpen_jax.core.frames_table import FramesTable
from dpen_jax.core.locks import locked
from tfds_dpog.dpog import INFO_FILE, Dpog, check_can_write, location_of, source_of
from tfds_dpog.runners import pipeline_options


def build_records(
    table: FramesTable,
    data_dir: PathLike,
    *,
    config: str = "gaze",
    file_format: str = "array_record",
    beam_options: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Dpog:
    """Returns the prepared builder. Records of an earlier state of the same table are rebuilt.

    `beam_options` are pipeline arguments; with an empty list Beam runs on this machine.
    """
    configure_bucket_client()
    check_can_write(file_format)
    options = None if beam_options is None else pipeline_options(beam_options)
    source = source_of(table)
    # Tried before the lock too, so that finished records may be read-only.
    if builder := _reusable(open_records(data_dir, config), source, file_format):
        return builder
    records = _folder(data_dir, config)
    try:
        with locked(epath.Path(data_dir, Dpog.name, f".{config}.lock"), wait=True):
            earlier = open_records(data_dir, config)
            if builder := _reusable(earlier, source, file_format):
                return builder
            if not overwrite:
                _check_replaceable(records, table, file_format)
            # TFDS prints a download size, although nothing is downloaded.
            with _making_room(records), contextlib.redirect_stdout(io.StringIO()):
                builder = Dpog(table=table, data_dir=data_dir, config=config, file_format=file_format)
                builder.download_and_prepare(
                    download_config=tfds.download.DownloadConfig(try_download_gcs=False, beam_options=options)
                )
            return builder
    except OSError as error:
        raise UserError(
            f"cannot write records in {data_dir}: {error.strerror or error}. Free some space, or choose another folder."
        ) from error


def open_records(data_dir: PathLike, config: str) -> Dpog | None:
    """The records in `data_dir`, unless they are missing, unfinished or cut short."""
    if not (_folder(data_dir, config) / INFO_FILE).exists():
        return None
    try:
        builder = Dpog(data_dir=data_dir, config=config)
        json.loads((builder.data_path / "features.json").read_bytes())
        splits = builder.info.splits.values()
        whole = all(sum(file.stat().length for file in split.filepaths) == split.num_bytes for split in splits)
        return builder if whole and "source" in builder.info.metadata else None
    except (FileNotFoundError, ValueError, tfds.core.dataset_info.json_format.ParseError):
        return None


def _folder(data_dir: PathLike, config: str) -> epath.Path:
    return epath.Path(data_dir, Dpog.name, config, str(Dpog.VERSION))


def _reusable(builder: Dpog | None, source: str, file_format: str) -> Dpog | None:
    fits = builder and builder.info.file_format.value == file_format and builder.info.metadata["source"] == source
    return builder if fits else None


def _check_replaceable(records: epath.Path, table: FramesTable, file_format: str) -> None:
    try:
        their_format = json.loads((records / INFO_FILE).read_bytes()).get("fileFormat")
        their_table = json.loads((records / "metadata.json").read_bytes()).get("table")
    except (FileNotFoundError, ValueError):
        return
    if (their_format, their_table) != (file_format, location_of(table)):
        raise UserError(
            f"{records} holds {their_format} records of {their_table}. Choose another --data_dir, or pass --overwrite."
        )


@contextlib.contextmanager
def _making_room(records: epath.Path) -> Iterator[None]:
    """Removes earlier records and what killed builds left. On a disk, the records come back if the block fails."""
    if is_remote(records):
        # First, so that a half-deleted data set does not look complete.
        (records / INFO_FILE).unlink(missing_ok=True)
        records.rmtree(missing_ok=True)
        yield
        return
    for leftover in records.parent.glob(f"incomplete.*_{records.name}"):
        leftover.rmtree()
    earlier = records.rename(records.with_name(f"incomplete.earlier_{records.name}")) if records.exists() else None
    try:
        yield
    finally:
        if earlier and records.exists():
            earlier.rmtree()
        elif earlier:
            earlier.rename(records)
