"""The TFDS builder."""

import collections
import contextlib
import importlib.util
import logging
from collections.abc import Sequence
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from dpen_jax.core.buckets import absolute
from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.core.files import is_remote
from dpen_jax.core.frames_table import SPLITS, FrameRow, FramesTable, read_frames_table
from dpen_jax.core.identity import table_fingerprint
from dpen_jax.core.name_lists import counted
from dpen_jax.core.track import Status
from dpen_jax.faces.crops import Window, window_around
from dpen_jax.faces.table_faces import FRONT_END_VERSION
from tfds_dpog.features import CONFIGS, record_features
from tfds_dpog.runners import BeamRunner, LocalRunner
from tfds_dpog.shards import FaceLookup, Outcome, Shard, group_into_shards

# The file that marks a data set as complete.
INFO_FILE = "dataset_info.json"
_log = logging.getLogger(__name__)
_PROBLEMS_SHOWN = 5
_DESCRIPTION = """\
A driver's face, the road scene, and where the driver looks: a point in the scene, a gaze zone, or both.
It has the form of the Drivers' Points-of-Gaze data set (DPoG), and is built from your own frames table.
Every row of the table has a record; use those whose `status` is "ok"."""
_CITATION = """\
@misc{dpen2024,
  title = {Driver Attention Tracking and Analysis},
  year = {2024},
  eprint = {2404.07122},
  archivePrefix = {arXiv}
}"""


class Dpog(tfds.core.dataset_builder.FileReaderBuilder):
    """Records from a frames table. They keep its splits, or are all "train" if it has none.

    It writes its own shards: TFDS would write them one at a time, and shuffle the rows.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "The first format."}  # noqa: RUF012
    BUILDER_CONFIGS = CONFIGS
    MANUAL_DOWNLOAD_INSTRUCTIONS = """\
    Run `python -m tfds_dpog --table frames.csv --data_dir DIR`, or give the folder of frames.csv as the manual_dir.
    """

    def __init__(self, *, table: FramesTable | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._table = table

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=_DESCRIPTION,
            citation=_CITATION,
            homepage="https://arxiv.org/abs/2404.07122",
            features=record_features(self.builder_config),
            metadata=tfds.core.MetadataDict(),
        )

    def download_and_prepare(self, *, download_config: Any = None, **options: Any) -> None:
        download_config = download_config or tfds.download.DownloadConfig()
        if not is_remote(self.data_dir):
            super().download_and_prepare(download_config=download_config, **options)
        elif download_config.download_mode.overwrite_dataset or not (self.data_path / INFO_FILE).exists():
            # TFDS builds in a folder that it then renames, which in a bucket is a long copy in any order.
            (self.data_path / INFO_FILE).unlink(missing_ok=True)
            if options.get("file_format"):
                self.info.set_file_format(options["file_format"], override=True)
            manager = self._make_download_manager(options.get("download_dir"), download_config)
            self._download_and_prepare(manager, download_config)
            # This writes INFO_FILE last.
            self.info.write_to_directory(self.data_path)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        table = self._table or read_frames_table(dl_manager.manual_dir / "frames.csv")
        check_can_write(self.info.file_format.value)
        limit = download_config.max_examples_per_split
        splits = {split: [row for row in table.rows if (row.split or "train") == split][:limit] for split in SPLITS}
        rows = [row for split in splits.values() for row in split]
        # Taken first, so that media which change during the build do not pass for unchanged.
        source = source_of(table) if len(rows) == len(table.rows) else "part of a table"
        beam = download_config.beam_runner, download_config.beam_options
        runner = BeamRunner(self.data_path, *beam) if any(beam) else LocalRunner()
        no_faces: Any = contextlib.nullcontext(lambda row: None)
        face_of: FaceLookup
        with runner.faces(rows) if self.builder_config.finds_faces else no_faces as face_of:
            window = window_around(filter(None, map(face_of, rows)))
            shards = {split: self._plan_shards(split, own, window) for split, own in splits.items() if own}
            outcomes = runner.write_shards([shard for own in shards.values() for shard in own], face_of)
        _report(table, outcomes)
        self.info.set_splits(tfds.core.SplitDict([self._split_info(*split) for split in shards.items()]))
        # In record order, with the splits in the order of SPLITS, so that rows can be picked without reading records.
        self.info.metadata.update(
            table=location_of(table),
            source=source,
            face_window=window,
            rows=[outcome.row for outcome in outcomes],
            statuses=[outcome.status for outcome in outcomes],
            scene_sizes_px=[outcome.scene_size_px for outcome in outcomes],
        )

    def _plan_shards(self, split: str, rows: Sequence[FrameRow], window: Window) -> list[Shard]:
        groups = group_into_shards(rows)
        paths = self._get_filename_template(split).sharded_filepaths(len(groups))
        return [
            Shard(str(path), group, window, self.builder_config, self.info.file_format.value)
            for path, group in zip(paths, groups, strict=True)
        ]

    def _split_info(self, name: str, shards: Sequence[Shard]) -> tfds.core.SplitInfo:
        return tfds.core.SplitInfo(
            name=name,
            shard_lengths=[len(shard.rows) for shard in shards],
            num_bytes=sum(epath.Path(shard.path).stat().length for shard in shards),
            filename_template=self._get_filename_template(name),
        )


def check_can_write(file_format: str) -> None:
    if file_format == "tfrecord" and not importlib.util.find_spec("tensorflow"):
        raise missing_extra("Writing TFRecord files", "tensorflow")


def location_of(table: FramesTable) -> str:
    return str(absolute(table.path))


def source_of(table: FramesTable) -> str:
    """All that records depend on. They are reused only while this stays the same."""
    return f"{table_fingerprint(table)}-{FRONT_END_VERSION}"


def _report(table: FramesTable, outcomes: Sequence[Outcome]) -> None:
    problems = [table.error(table.rows[outcome.row], outcome.problem) for outcome in outcomes if outcome.problem]
    if problems and len(problems) == len(outcomes):
        raise UserError(f"no row can be read. Paths are relative to the table. The first: {problems[0]}")
    for problem in problems[:_PROBLEMS_SHOWN]:
        _log.warning("%s", problem)
    counts = collections.Counter(outcome.status for outcome in outcomes if outcome.status != Status.OK)
    if counts:
        parts = ", ".join(f"{count} {status}" for status, count in counts.items())
        _log.warning("Of %s: %s.", counted(len(outcomes), "row"), parts)
