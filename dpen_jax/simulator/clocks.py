"""How each camera's clock runs against the scene camera's, which is the drive's own time."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from dpen_jax.simulator.drive import Drive
from dpen_jax.simulator.geometry import Wander

_START_DIFFERENCE_S = (0.4, 2.4)
_CRYSTAL_ERROR = 1e-4
_GLASSES_ERROR, _GLASSES_WANDER = 0.005, 0.006


@dataclasses.dataclass(frozen=True)
class Clock:
    start_s: float = 0.0
    rate: float = 1.0
    rate_change: Wander | None = None

    def scene_time_s(self, own_time_s: ArrayLike) -> np.ndarray:
        wandered_s = self.rate_change.integral(own_time_s) if self.rate_change else 0
        return self.start_s + np.multiply(self.rate, own_time_s) + wandered_s


def set_clocks(drive: Drive) -> dict[str, Clock]:
    """One clock for each video. Only in a raw study do they differ."""
    if not drive.session.settings.raw:
        return {"scene": Clock(), "face": Clock()}
    rng = drive.rng("clocks")
    face_s, glasses_s = rng.uniform(*_START_DIFFERENCE_S, 2) * rng.choice([-1, 1], 2)
    return {
        "scene": Clock(),
        "face": Clock(face_s, 1 + rng.uniform(-1, 1) * _CRYSTAL_ERROR),
        "glasses": Clock(glasses_s, 1 + rng.uniform(-1, 1) * _GLASSES_ERROR, Wander(rng, _GLASSES_WANDER, (15, 60))),
    }
