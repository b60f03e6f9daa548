"""A run's figures, as JSON lines and for TensorBoard."""

import json
import math
from collections.abc import Mapping

from etils import epath
from tensorboardX import SummaryWriter

from dpen_jax.core.files import is_remote, staged


class MetricsLog:
    """Lines beyond `resumed_step` belong to work that was lost and will be done again, so they are dropped."""

    def __init__(self, workdir: epath.Path, resumed_step: int) -> None:
        self._path = workdir / "metrics.jsonl"
        earlier = self._path.read_text().splitlines(keepends=True) if self._path.exists() else []
        self._lines = [line for line in earlier if line.endswith("}\n") and json.loads(line)["step"] <= resumed_step]
        self._board = SummaryWriter(str(workdir / "tensorboard"), purge_step=resumed_step + 1)
        if is_remote(self._path):
            self._path.write_text("".join(self._lines))
        else:
            with staged(self._path) as draft:
                draft.write_text("".join(self._lines))

    def write(self, step: int, figures: Mapping[str, float]) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        self._lines.append(json.dumps({"step": step, **finite}) + "\n")
        if is_remote(self._path):
            # Objects cannot be appended to.
            self._path.write_text("".join(self._lines))
        else:
            with self._path.open("a") as file:
                file.write(self._lines[-1])
        for name, value in finite.items():
            self._board.add_scalar(name, value, step)

    def close(self) -> None:
        self._board.close()
