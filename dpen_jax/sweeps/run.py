"""Trains a sweep's runs one after another, skipping those that are finished, and compares them."""

import contextlib
import json
import logging
import statistics
import timeit
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, is_remote, staged
from dpen_jax.core.frame_lookup import file_key
from dpen_jax.core.frames_table import FramesTable, read_frames_table
from dpen_jax.core.identity import fingerprint, table_fingerprint
from dpen_jax.core.protocols import assign_splits
from dpen_jax.evaluation.results_folder import METRICS, check_folder, plain, write_json
from dpen_jax.models.bundle import Bundle
from dpen_jax.reports.sweep_page import write_sweep_csv, write_sweep_page
from dpen_jax.sweeps.comparison import RIVAL, SCORE, Result, compare, left_out_drivers
from dpen_jax.sweeps.plans import Run, plan_runs
from dpen_jax.training.run import train

JSON, CSV, PAGE = FILES = "comparison.json", "comparison.csv", "comparison.html"

_log = logging.getLogger(__name__)
_FINISHED = "finished.json"


def run_sweep(
    sweep: str,
    config: Config,
    workdir: PathLike,
    *,
    seeds: int | None = None,
    only: Sequence[str] = (),
    pretrained: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Runs one of `SWEEPS` on a base config. Writes and returns the comparison; call again to resume.

    A run that cannot be trained does not stop the others: its message is under "failed".
    """
    if not config.data.table:
        raise UserError("the config names no frames table. Add --config.data.table=frames.csv.")
    if is_remote(workdir):
        raise UserError(f"a sweep needs a local --workdir, not {workdir}.")
    workdir, table = Path(workdir), read_frames_table(config.data.table)
    runs = plan_runs(sweep, config, table, seeds, only, pretrained or {})
    identity = {"sweep": sweep, "table": file_key(table.path)}
    check_folder(workdir, FILES, identity, [table.path], overwrite)
    results, failed, data = [], {}, table_fingerprint(table)
    for number, run in enumerate(runs, 1):
        _log.info("Run %d of %d: %s", number, len(runs), run.folder)
        try:
            results.append(_finish(run, workdir / run.folder, table, data, timed=sweep == "zones"))
        except UserError as error:
            _log.warning("%s failed: %s", run.folder, error)
            failed[run.folder] = str(error)
    if not results:
        raise UserError(f"no run finished. {next(iter(failed.values()))}")
    names = {"task": config.task, "score": SCORE[config.task], "rival": RIVAL[config.task]}
    figures = {"rows": compare(results), "left_out_drivers": left_out_drivers(results), "failed": failed}
    comparison = plain(identity | {"simulated": table.is_simulated} | names | figures)
    with staged(workdir / JSON) as draft:
        write_json(draft, comparison)
        write_sweep_page(workdir / PAGE, comparison)
        write_sweep_csv(workdir / CSV, comparison)
    return comparison


def _finish(run: Run, folder: Path, table: FramesTable, data: str, timed: bool) -> Result:
    metrics_file, marker = folder / "test" / METRICS, folder / _FINISHED

    def key() -> str:
        return fingerprint([run.config.flat(), data, metrics_file.read_bytes()])

    with contextlib.suppress(OSError, ValueError, KeyError):
        if (finished := json.loads(marker.read_bytes()))["key"] == key():
            return Result(run, json.loads(metrics_file.read_bytes()), finished["ms_per_frame"])
    if "test" not in assign_splits(table, run.config):
        raise UserError(f"{table.path} leaves no test rows under the protocol {run.config.data.protocol}.")
    bundle_folder = train(run.config, folder)
    ms_per_frame = _ms_per_frame(Bundle.load(bundle_folder)) if timed else None
    # Compiled programs would otherwise pile up over many runs.
    jax.clear_caches()
    with staged(marker) as draft:
        write_json(draft, {"key": key(), "ms_per_frame": ms_per_frame})
    return Result(run, json.loads(metrics_file.read_bytes()), ms_per_frame)


def _ms_per_frame(bundle: Bundle) -> float:
    """The network alone on one picture, as the zone paper times it. The median leaves out the call that compiles."""
    samples = [bundle.preprocessing.blank_sample()]
    return 1000 * statistics.median(timeit.repeat(lambda: bundle.predict(samples), number=1, repeat=9))
