"""Claims a run folder, and checks that what is in it may be resumed."""

import contextlib
import json
from collections.abc import Iterator

import filelock
from etils import epath

from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import is_remote, staged

_RECORD = "run.json"
_OUTPUTS = ("checkpoints", "bundle", "metrics.jsonl", "test")
# None of these changes what a step computes, except that a longer run stretches a cosine schedule.
_FREE_TO_CHANGE = (
    "data.table",
    "data.records_dir",
    "data.cache_",
    "evaluation.",
    "train.epochs",
    "train.steps",
    "train.shard_dense",
    "train.log_every",
    "train.checkpoint_every",
    "train.keep_checkpoints",
    "train.compilation_cache",
)


@contextlib.contextmanager
def claim(workdir: epath.Path, config: Config, rows_fingerprint: str) -> Iterator[None]:
    """Holds the folder for this run alone, and records its config."""
    with contextlib.ExitStack() as held:
        try:
            workdir.mkdir(parents=True, exist_ok=True)
            if not is_remote(workdir):
                held.enter_context(filelock.FileLock(workdir / ".lock", timeout=0))
            _check_resumable(workdir, config, rows_fingerprint)
            _write(workdir / _RECORD, json.dumps({"config": config.flat(), "rows": rows_fingerprint}, indent=1))
        except filelock.Timeout as error:
            raise UserError(f"another run is writing {workdir}. Wait for it, or choose another --workdir.") from error
        except OSError as error:
            raise UserError(f"cannot write {workdir}: {error.strerror or error}. Choose another --workdir.") from error
        yield


def _check_resumable(workdir: epath.Path, config: Config, rows_fingerprint: str) -> None:
    if not (workdir / _RECORD).exists():
        if taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
            raise UserError(f"{workdir} is not a run folder, yet holds {taken[0]}. Choose another --workdir.")
        return
    if not (workdir / "bundle").exists() and not any((workdir / "checkpoints").glob("[0-9]*")):
        return
    earlier, now = json.loads((workdir / _RECORD).read_text()), json.loads(json.dumps(config.flat()))
    changes = [
        f"{name} was {value!r} and is now {now[name]!r}"
        for name, value in earlier["config"].items()
        if now.get(name, value) != value and not name.startswith(_FREE_TO_CHANGE)
    ]
    if earlier["rows"] != rows_fingerprint:
        changes.append("data.table has other rows or labels")
    if changes:
        raise UserError(f"cannot resume {workdir}: {'; '.join(changes)}.\nUndo that, or choose another --workdir.")


def _write(path: epath.Path, text: str) -> None:
    if is_remote(path):
        path.write_text(text)
    else:
        with staged(path) as draft:
            draft.write_text(text)
