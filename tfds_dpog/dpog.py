"""The TFDS builder."""

import collections
import logging
from collections.abc import Sequence
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import SPLITS, FramesTable, read_frames_table
from dpen_jax.core.identity import table_fingerprint
from dpen_jax.core.track import Status
from dpen_jax.faces.crops import window_around
from dpen_jax.faces.table_faces import FRONT_END_VERSION
from tfds_dpog.features import CONFIGS, record_features
from tfds_dpog.runners import BeamRunner, LocalRunner
from tfds_dpog.shards import Outcome, Shard, group_into_shards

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


class Dpog(tfds.core.dataset_builder.ShardBasedBuilder):
    """Records from a frames table. They keep its splits, or are all "train" if it has none."""

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "The first format."}  # noqa: RUF012
    BUILDER_CONFIGS = CONFIGS
    MANUAL_DOWNLOAD_INSTRUCTIONS = """\
    Run `python -m tfds_dpog --table frames.csv --data_dir DIR`, or make the folder that holds frames.csv the manual_dir.
    """

    def __init__(self, *, table: FramesTable | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._table = table
        if self.info.file_format is None:
            self.info.set_file_format("array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=_DESCRIPTION,
            citation=_CITATION,
            homepage="https://arxiv.org/abs/2404.07122",
            features=record_features(self.builder_config),
            metadata=tfds.core.MetadataDict(),
        )

    def _shard_iterators_per_split(self, dl_manager: Any) -> Any:
        raise NotImplementedError("_download_and_prepare writes the shards: TFDS would write them one at a time.")

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        table = self._table or read_frames_table(dl_manager.manual_dir / "frames.csv")
        # Taken first, so that media which change during the build do not pass for unchanged.
        source = source_of(table)
        beam = download_config.beam_runner, download_config.beam_options
        runner = BeamRunner(self.data_path, *beam) if any(beam) else LocalRunner()
        faces = runner.find_faces(table.rows) if self.builder_config.finds_faces else {}
        window = window_around(faces.values())
        shards: list[tuple[str, Shard]] = []
        for split in SPLITS:
            groups = group_into_shards([row for row in table.rows if (row.split or "train") == split])
            for index, rows in enumerate(groups):
                path = self._get_filename_template(split).sharded_filepath(shard_index=index, num_shards=len(groups))
                own_faces = [faces[row.index][0] if row.index in faces else None for row in rows]
                shard = Shard(str(path), rows, own_faces, window, self.builder_config, self.info.file_format.value)
                shards.append((split, shard))
        outcomes = [outcome for shard in runner.write_shards([shard for _, shard in shards]) for outcome in shard]
        _report(table, outcomes)
        self.info.set_splits(tfds.core.SplitDict([self._split_info(name, shards) for name in dict(shards)]))
        # In record order, with the splits in the order of SPLITS, so that rows can be picked without reading records.
        self.info.metadata.update(
            table=str(epath.Path(table.path).resolve()),
            source=source,
            face_window=window,
            rows=[outcome.row for outcome in outcomes],
            statuses=[outcome.status for outcome in outcomes],
            scene_sizes_px=[outcome.scene_size_px for outcome in outcomes],
        )

    def _split_info(self, name: str, shards: Sequence[tuple[str, Shard]]) -> tfds.core.SplitInfo:
        own = [shard for split, shard in shards if split == name]
        return tfds.core.SplitInfo(
            name=name,
            shard_lengths=[len(shard.rows) for shard in own],
            num_bytes=sum(epath.Path(shard.path).stat().length for shard in own),
            filename_template=self._get_filename_template(name),
        )


def source_of(table: FramesTable) -> str:
    """All that records depend on. They are reused only while this stays the same."""
    return f"{table_fingerprint(table)}-{FRONT_END_VERSION}"


def _report(table: FramesTable, outcomes: Sequence[Outcome]) -> None:
    problems = [table.error(table.rows[outcome.row], outcome.problem) for outcome in outcomes if outcome.problem]
    if len(problems) == len(outcomes):
        raise UserError(f"no row can be read. Paths are relative to the table. The first: {problems[0]}")
    for problem in problems[:_PROBLEMS_SHOWN]:
        _log.warning("%s", problem)
    counts = collections.Counter(outcome.status for outcome in outcomes if outcome.status != Status.OK)
    if counts:
        _log.warning("Of %d rows: %s.", len(outcomes), ", ".join(f"{n} {status}" for status, n in counts.items()))
