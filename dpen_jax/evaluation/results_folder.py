"""A folder of results, in which only the results' own files are ever replaced."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, check_output, is_remote

METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.csv", "report.html"


def relative_to(out: Path, path: PathLike) -> str:
    """A path as the results name it, so that they can be moved together with it."""
    return os.fspath(path) if is_remote(path) else Path(os.path.relpath(Path(path).resolve(), out.resolve())).as_posix()


def check_folder(
    out: Path, files: Sequence[str], identity: Mapping[str, str], inputs: Iterable[PathLike | None], overwrite: bool
) -> None:
    """Results may replace earlier ones whose first file, in JSON, has the same `identity`. Others need `overwrite`."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out a folder.")
    try:
        earlier = json.loads((out / files[0]).read_bytes())
        overwrite |= all(earlier[key] == value for key, value in identity.items())
    except (OSError, ValueError, KeyError, TypeError):
        pass
    inputs = list(inputs)
    for name in files:
        check_output(out / name, inputs=inputs, overwrite=overwrite)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(values, indent=1, allow_nan=False) + "\n")


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as JSON's, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
