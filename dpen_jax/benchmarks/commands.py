"""Times every command on a simulated 720p drive, and on one ten times as long."""

import csv
import itertools
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dpen_jax.benchmarks import CASES
from dpen_jax.benchmarks.processes import run_module
from dpen_jax.core.config_files import load_config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import cache_dir
from dpen_jax.core.sheets import read_sheet

_COMMANDS = ("train", "evaluate", "predict", "report", "prepare", "simulate", "export", "sweep", "describe")
_FRAMES_PER_S = 30
_TRACK_S = 3600
# Speed does not depend on the weights, so these are barely trained.
_MODELS = {
    "gaze": ["--config", "dpen_plus_small"],
    "zones": ["--config", "zones_paper", "--config.model.pretrained=", "--config.train.batch_size=2"],
}


def time_commands(seed: int, seconds: float, only: Sequence[str]) -> dict[str, Any]:
    """Each case finds faces and builds records afresh. Downloads and compiled programs are warm."""

    if unknown := [start for start in only if not any(name.startswith(start) for name in CASES)]:
        raise UserError(f"--only has {unknown[0]!r}, which starts none of: {', '.join(CASES)}.")
    wanted = {name for name in CASES if not only or name.startswith(tuple(only))}
    figures: dict[str, Any] = {}
    if "help" in wanted:
        modules = ["tfds_dpog", *(f"dpen_jax.{command}" for command in _COMMANDS)]
        figures["help"] = {"slowest_s": max(run_module([module, "--help"]).wall_s for module in modules)}
    if wanted == {"help"}:
        return figures
    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(Path(folder), seed)
        for size, scale in (("small", 1), ("large", 10)):
            drive = bench.folder / size
            cases = bench.cases(drive, seconds * scale, scale)
            for name, (arguments, amount, unit) in cases.items():
                if name in wanted or name == "simulate":
                    bench.make_inputs(arguments, drive, scale)
                    cost = run_module(arguments, bench.cold_environment())
                    row = {
                        "wall_s": cost.wall_s,
                        "peak_mib": cost.peak_mib,
                        f"{unit}_per_s": round(amount / cost.wall_s, 1),
                    }
                    figures.setdefault(name, {})[size] = row
                    print(f"{name:<16}{size:<7}{row}", flush=True)
    return figures


class _Bench:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self._seed = folder, seed
        self._session = f"sim{seed}_d01_s1"
        self._outputs = (folder / f"output{number}" for number in itertools.count())

    def cases(self, drive: Path, seconds: float, scale: int) -> dict[str, tuple[list[Any], float, str]]:
        """Each case's arguments, and how much work that is."""
        table, frames, out = drive / "frames.csv", seconds * _FRAMES_PER_S, self._outputs
        face, scene = (["--" + camera, drive / self._session / f"{camera}.mp4"] for camera in ("face", "scene"))
        gaze, zones = (["--model", self.folder / name] for name in _MODELS)
        simulate = ["--seed", self._seed, "--raw", "--sessions=1", "--nosplits", "--duration_s", seconds]
        train = [*_MODELS["gaze"], f"--config.data.table={table}", f"--config.train.steps={100 * scale}"]
        by_frame = {
            "simulate": ["dpen_jax.simulate", *simulate, "--out", drive],
            "prepare": [
                "dpen_jax.prepare",
                "--format=recordings",
                "--source",
                drive / "recordings.csv",
                "--out",
                next(out),
            ],
            "describe": ["dpen_jax.describe", "--table", table, "--out", next(out)],
            "records": ["tfds_dpog", "--table", table, "--data_dir", next(out)],
            "evaluate": [
                "dpen_jax.evaluate",
                *gaze,
                "--table",
                table,
                "--split=all",
                "--out",
                next(out),
            ],
            "predict": ["dpen_jax.predict", *face, "--out", next(out)],
            "predict_zones": ["dpen_jax.predict", *zones, *face, "--out", next(out)],
            "predict_gaze": ["dpen_jax.predict", *gaze, *face, *scene, "--out", next(out)],
            "predict_overlay": ["dpen_jax.predict", *face, *scene, "--out", next(out), "--overlay", f"{next(out)}.mp4"],
        }
        # A sweep scores its runs, so it needs the splits that the drive lacks.
        sweep = ["seeds", "--seeds=2", "--config=demo", f"--config.train.steps={30 * scale}"]
        track = drive / "track.csv"
        return {
            **{name: (arguments, frames, "frames") for name, arguments in by_frame.items()},
            "train": (["dpen_jax.train", *train, "--workdir", next(out)], 100 * scale, "steps"),
            "sweep": (["dpen_jax.sweep", *sweep, "--workdir", next(out)], 2 * 30 * scale, "steps"),
            "report": (["dpen_jax.report", "--track", track, "--out", f"{next(out)}.html"], scale, "hours"),
            "export": (
                ["dpen_jax.export", *(gaze if scale == 1 else zones), "--format=onnx", "--out", next(out)],
                1,
                "models",
            ),
        }

    def make_inputs(self, arguments: Sequence[Any], drive: Path, scale: int) -> None:
        """Whichever models and track the case names, untimed."""
        for name, flags in _MODELS.items():
            if self.folder / name in arguments and not (self.folder / name).exists():
                settings = [f"--config.data.table={load_config('demo').data.table}", "--config.train.steps=1"]
                run_module(["dpen_jax.train", *flags, *settings, "--workdir", self.folder / name])
        if "--track" in arguments:
            _write_long_track(drive, _TRACK_S * scale)

    def cold_environment(self) -> dict[str, str]:
        cache = self.folder / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir()
        for kept in ("assets", "compiled"):
            (cache_dir() / kept).mkdir(parents=True, exist_ok=True)
            (cache / kept).symlink_to(cache_dir() / kept)
        return {"DPEN_JAX_CACHE": str(cache)}


def _write_long_track(drive: Path, seconds: int) -> None:
    """The drive's own track, over and over."""
    run_module(["dpen_jax.predict", "--table", drive / "frames.csv", "--out", drive / "once.csv"])
    sheet = read_sheet(drive / "once.csv", ("time_s",))
    columns = [column for column in sheet.cells if column != "time_s"]
    rows = itertools.cycle(zip(*map(sheet.text, columns), strict=True))
    with (drive / "track.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time_s", *columns])
        writer.writerows([round(frame / _FRAMES_PER_S, 4), *next(rows)] for frame in range(seconds * _FRAMES_PER_S))
