"""Runs a build's units of work on this machine's threads, or on Apache Beam."""

import functools
import itertools
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from etils import epath

from dpen_jax.core.errors import missing_extra
from dpen_jax.core.frames_table import FrameRow
from dpen_jax.core.parallel import map_ahead
from dpen_jax.core.progress import progress_bar
from tfds_dpog.shards import FoundFace, Outcome, Shard, find_faces, write_shard


class LocalRunner:
    def find_faces(self, rows: Sequence[FrameRow]) -> dict[int, FoundFace]:
        return find_faces(rows)

    def write_shards(self, shards: Sequence[Shard]) -> list[list[Outcome]]:
        with progress_bar("Writing records", total=sum(len(shard.rows) for shard in shards), unit=" rows") as bar:
            return list(map_ahead(functools.partial(write_shard, on_record=bar.update), shards))


class BeamRunner:
    """Workers need this package installed, and the media and `scratch` on storage that they all reach."""

    def __init__(self, scratch: epath.Path, runner: Any, options: Any) -> None:
        self._scratch, self._runner, self._options = scratch, runner, options

    def find_faces(self, rows: Sequence[FrameRow]) -> dict[int, FoundFace]:
        by_session = itertools.groupby(sorted(rows, key=lambda row: row.session), key=lambda row: row.session)
        found = self._map(find_faces, [list(session) for _, session in by_session])
        return {index: face for session in found for index, face in session.items()}

    def write_shards(self, shards: Sequence[Shard]) -> list[list[Outcome]]:
        return self._map(write_shard, shards)

    def _map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        import apache_beam as beam

        # Work and results travel as files: a pipeline's graph is too small for them, and it returns nothing.
        folder = self._scratch / f"beam-{uuid.uuid4().hex}"
        folder.mkdir(parents=True)
        files = [folder / str(index) for index in range(len(items))]
        for file, item in zip(files, items, strict=True):
            file.write_bytes(pickle.dumps(item))
        with beam.Pipeline(runner=self._runner, options=self._options) as pipeline:
            _ = pipeline | beam.Create(map(str, files)) | beam.Reshuffle() | beam.Map(_run_from_file, function)
        results = [pickle.loads(epath.Path(f"{file}.result").read_bytes()) for file in files]
        folder.rmtree()
        return results


def beam_settings(arguments: Sequence[str]) -> dict[str, Any]:
    """Beam's runner and options for a `DownloadConfig`, from pipeline arguments."""
    try:
        from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner
    except ImportError as error:
        raise missing_extra("Building on Apache Beam", "beam") from error
    options = PipelineOptions(list(arguments))
    # Beam's own default runner downloads a binary.
    return {"beam_runner": options.view_as(StandardOptions).runner or FnApiRunner(), "beam_options": options}


def _run_from_file(file: str, function: Callable[[Any], Any]) -> None:
    result = function(pickle.loads(epath.Path(file).read_bytes()))
    epath.Path(f"{file}.result").write_bytes(pickle.dumps(result))
