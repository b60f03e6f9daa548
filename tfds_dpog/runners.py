"""Runs a build's units of work on this machine's threads, or on Apache Beam."""

import collections
import contextlib
import pickle
import shelve
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from etils import epath

from dpen_jax.core.buckets import configure_bucket_client
from dpen_jax.core.errors import missing_extra
from dpen_jax.core.frames_table import FrameRow
from dpen_jax.core.parallel import core_count
from dpen_jax.core.progress import progress_bar
from tfds_dpog.shards import FaceLookup, FoundFace, Outcome, Shard, find_faces, write_shard


class LocalRunner:
    @contextlib.contextmanager
    def faces(self, rows: Sequence[FrameRow]) -> Iterator[FaceLookup]:
        yield find_faces(rows)

    def write_shards(self, shards: Sequence[Shard], face_of: FaceLookup) -> list[Outcome]:
        abandoned = threading.Event()

        def on_record() -> None:
            if abandoned.is_set():
                raise CancelledError
            bar.update()

        with (
            progress_bar("Writing records", total=sum(len(shard.rows) for shard in shards), unit=" rows") as bar,
            ThreadPoolExecutor(core_count()) as pool,
        ):
            try:
                written = pool.map(lambda shard: write_shard(shard, map(face_of, shard.rows), on_record), shards)
                return [outcome for outcomes in written for outcome in outcomes]
            finally:
                # After Ctrl-C or a failure, the shards under way need not be finished.
                abandoned.set()


class BeamRunner:
    """Workers need this package installed, and the media and `scratch` on storage that they all reach."""

    def __init__(self, scratch: epath.Path, runner: Any, options: Any) -> None:
        from apache_beam.options.pipeline_options import StandardOptions
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner

        self._scratch, self._options = scratch, options or pipeline_options([])
        # Beam's own default runner downloads a binary.
        self._runner = runner or self._options.view_as(StandardOptions).runner or FnApiRunner()

    @contextlib.contextmanager
    def faces(self, rows: Sequence[FrameRow]) -> Iterator[FaceLookup]:
        sessions = collections.defaultdict(list)
        for row in rows:
            sessions[row.session].append(row)
        # On disk, because landmarks take 6 KB a row.
        with tempfile.TemporaryDirectory() as folder, shelve.open(f"{folder}/faces") as faces:
            for found in self._map(_session_faces, ((session,) for session in sessions.values())):
                faces.update(found)
            yield lambda row: faces.get(str(row.index))

    def write_shards(self, shards: Sequence[Shard], face_of: FaceLookup) -> list[Outcome]:
        jobs = ((shard, [face_of(row) for row in shard.rows]) for shard in shards)
        return [outcome for outcomes in self._map(write_shard, jobs) for outcome in outcomes]

    def _map(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        import apache_beam as beam

        # Work and results travel as files: a pipeline's graph is too small for them, and it returns nothing.
        folder = self._scratch / f"beam-{uuid.uuid4().hex}"
        folder.mkdir(parents=True)
        files: list[str] = []
        for job in arguments:
            files.append(str(folder / str(len(files))))
            epath.Path(files[-1]).write_bytes(pickle.dumps(job))
        with beam.Pipeline(runner=self._runner, options=self._options) as pipeline:
            _ = pipeline | beam.Create(files) | beam.Map(_run_from_file, function)
        for file in files:
            yield pickle.loads(epath.Path(f"{file}.result").read_bytes())
        folder.rmtree()


def pipeline_options(arguments: Sequence[str]) -> Any:
    try:
        from apache_beam.options.pipeline_options import PipelineOptions
    except ImportError as error:
        raise missing_extra("Building on Apache Beam", "beam") from error
    return PipelineOptions(list(arguments))


def _session_faces(rows: Sequence[FrameRow]) -> dict[str, FoundFace | None]:
    face_of = find_faces(rows)
    return {str(row.index): face_of(row) for row in rows}


def _run_from_file(file: str, function: Callable[..., Any]) -> None:
    configure_bucket_client()
    result = function(*pickle.loads(epath.Path(file).read_bytes()))
    epath.Path(f"{file}.result").write_bytes(pickle.dumps(result))
