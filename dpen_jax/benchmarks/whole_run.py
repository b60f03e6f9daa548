"""Times `train` from records, with logging, validation and checkpoints, against its bare step."""

import json
import math
import random
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dpen_jax.benchmarks.processes import run_module
from dpen_jax.core.config_files import load_config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import cache_dir
from dpen_jax.core.frames_table import COLUMNS, FrameRow, read_frames_table, write_frames_table

_PAPER_SAMPLES = 150 * 85_573
_NUDGE_S = 1e-6


def time_training(config_name: str, overrides: Mapping[str, str], rows: int | None = None) -> dict[str, Any]:
    """Uses the shipped sample, repeated to give `rows` for training, unless the config names a table.

    The rate is that from the first checkpoint to the second, when samples are cached and programs compiled.
    """
    config = load_config(config_name, overrides)
    period = config.train.checkpoint_every
    sample = load_config("demo").data.table
    if rows and config.data.table not in ("", sample):
        raise UserError("--rows repeats the shipped sample. Leave it out to time your own table.")
    table = repeated_table(sample, config.task, rows) if rows else config.data.table or sample
    # The two steps that are timed must be logged.
    log_every = math.gcd(config.train.log_every, period)
    settings = {**overrides, "data.table": table, "train.steps": 2 * period, "train.log_every": log_every}
    flags = ["--config", config_name, *(f"--config.{name}={value}" for name, value in settings.items())]
    bare = json.loads(run_module(["dpen_jax.benchmark", "step", *flags]).output.splitlines()[-1])
    times = _step_times(flags, 2 * period)
    rate = period * config.train.batch_size / (times[2 * period] - times[period])
    return {
        "samples_per_s": round(rate, 1),
        "bare_samples_per_s": bare["samples_per_s"],
        "share_of_bare_rate": round(rate / bare["samples_per_s"], 3),
        "warm_first_step_s": round(_step_times([*flags, "--config.train.log_every=1"], 1)[1], 1),
        "paper_epochs_minutes_extrapolated": round(_PAPER_SAMPLES / rate / 60, 1),
        "device": bare["device"],
    }


def repeated_table(table: str, task: str, training_rows: int) -> str:
    """A table with that many labelled training rows, and validation rows in proportion. Each gets its own record."""
    labelled = [row for row in read_frames_table(table).rows if (row.point_px if task == "gaze" else row.zone)]
    # So that a small table has every session and zone.
    random.Random(0).shuffle(labelled)
    training, validation = ([row for row in labelled if row.split == split] for split in ("train", "validation"))

    def copies(rows: Sequence[FrameRow]) -> Iterator[dict[str, Any]]:
        for number in range(math.ceil(training_rows * len(rows) / len(training))):
            row: Any = rows[number % len(rows)]
            # An exact copy would be left out as a duplicate.
            scene = row.scene.path, row.scene.time_s + number // len(rows) * _NUDGE_S
            values = row.subject, row.session, row.split, *row.face, *scene, *(row.point_px or (None, None)), row.zone
            yield dict(zip(COLUMNS, values, strict=True))

    # Kept, so that the next run finds its records.
    path = cache_dir() / "benchmark" / f"{task}-{training_rows}.csv"
    write_frames_table(path, [*copies(training), *copies(validation)])
    return str(path)


def _step_times(flags: Sequence[str], last_step: int) -> dict[int, float]:
    """Seconds from the command to each step that it logs. A new run is cut off once it has logged `last_step`."""
    with tempfile.TemporaryDirectory() as folder:
        started, log = time.time(), Path(folder, "run", "metrics.jsonl")

        def times() -> dict[int, float]:
            whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
            return {line["step"]: line["time"] - started for line in map(json.loads, whole_lines)}

        run_module(["dpen_jax.train", *flags, "--workdir", log.parent], until=lambda: last_step in times())
        return times()
