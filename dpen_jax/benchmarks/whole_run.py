"""Times `train` from records, with logging, validation and checkpoints, against its bare step."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dpen_jax.benchmarks.processes import run_module
from dpen_jax.core.config_files import load_config

_PAPER_SAMPLES = 150 * 85_573
_LOG_LINES = 10


def time_training(config_name: str, overrides: Mapping[str, str]) -> dict[str, Any]:
    """Uses the shipped sample unless the config names a table. The first fifth of the run fills the sample cache."""
    config = load_config(config_name, overrides)
    steps = max(config.train.steps or 1000, _LOG_LINES)
    settings = {**overrides, "data.table": config.data.table or load_config("demo").data.table, "train.steps": steps}
    flags = ["--config", config_name, *(f"--config.{name}={value}" for name, value in settings.items())]
    bare = json.loads(run_module(["dpen_jax.benchmark", "step", *flags]).output.splitlines()[-1])
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "whole")
        run_module(["dpen_jax.train", *flags, f"--config.train.log_every={steps // _LOG_LINES}", "--workdir", whole])
        lines = [line for line in _lines(whole) if "samples_per_s" in line][_LOG_LINES // 5 - 1 :]
        first_step_s = _time_first_step(flags, Path(folder, "again"))
    rate = (lines[-1]["step"] - lines[0]["step"]) * config.train.batch_size / (lines[-1]["time"] - lines[0]["time"])
    return {
        "samples_per_s": round(rate, 1),
        "bare_samples_per_s": bare["samples_per_s"],
        "share_of_bare_rate": round(rate / bare["samples_per_s"], 3),
        "warm_first_step_s": round(first_step_s, 1),
        "paper_epochs_minutes_extrapolated": round(_PAPER_SAMPLES / rate / 60, 1),
        "device": bare["device"],
    }


def _time_first_step(flags: Sequence[str], workdir: Path) -> float:
    """With records and compiled programs at hand. The run is cut off there: a shorter one would be another program."""
    started, log = time.time(), workdir / "metrics.jsonl"
    arguments = ["dpen_jax.train", *flags, "--config.train.log_every=1", "--workdir", workdir]
    run_module(arguments, until=lambda: log.exists() and "\n" in log.read_text())
    return json.loads(log.read_text().partition("\n")[0])["time"] - started


def _lines(workdir: Path) -> list[dict[str, float]]:
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]
