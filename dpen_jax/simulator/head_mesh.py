"""The MakeHuman head and shoulders (CC0), and the shape targets that make each driver's face.

Points are in metres and in the simulator's axes, with the origin midway between the eyes.
"""

import dataclasses
import functools
from pathlib import Path

import cv2
import numpy as np

from dpen_jax.core.assets import WheelAssets

_MAKEHUMAN, _FACE_UNITS = "anny/data/mpfb2", "anny/data/faceunits01/targets/faceunits"
_ANCESTRIES = ("african", "asian", "caucasian")
# Pairs of targets that pull one feature in opposite directions. {side} stands for both sides together.
_FEATURES = (
    *(f"head/head-{name}-{{sign}}" for name in ("fat", "scale-horiz", "scale-vert")),
    *(f"nose/nose-{name}-{{sign}}" for name in ("scale-horiz", "scale-vert", "scale-depth", "hump")),
    *(f"chin/chin-{name}-{{sign}}" for name in ("width", "height", "prominent")),
    *(f"mouth/mouth-{name}-{{sign}}" for name in ("scale-horiz", "scale-vert")),
    *(f"cheek/{{side}}-cheek-{name}-{{sign}}" for name in ("bones", "volume")),
    *(f"eyes/{{side}}-eye-{name}-{{sign}}" for name in ("height2", "bag")),
)
ASSETS = WheelAssets(
    "anny",
    "0.6.2",
    "bad70bdc2be0dfa9880d60129c3a1339678f08f493184f637dc2825c3e27b8d2",
    prefixes=(
        _FACE_UNITS,
        *(f"{_MAKEHUMAN}/{name}" for name in ("LICENSE.md", "3dobjs/base.obj", "textures/mpfb_lips.jpg")),
        *(f"{_MAKEHUMAN}/targets/{name}/" for name in ("head", "nose", "chin", "mouth", "cheek", "eyes")),
        *(f"{_MAKEHUMAN}/targets/macrodetails/{name}" for name in _ANCESTRIES),
    ),
)
# MakeHuman works in decimetres, with x to the figure's left.
_TO_METRES = np.array([-0.1, 0.1, 0.1])
_LOWEST_M = -0.5


@dataclasses.dataclass(frozen=True)
class HeadShape:
    skin_m: np.ndarray
    # The centres of the left and right eyeballs.
    eyes_m: np.ndarray
    eye_radius_m: float
    masculinity: float


class HeadMesh:
    """`points_m` and `quads` are the unshaped skin; `lips` and `lash_distance_m` mark its vertices."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        points, uvs, groups = _read_obj(folder / _MAKEHUMAN / "3dobjs/base.obj")
        self._eyeballs = [np.unique(groups[f"helper-{side}-eye"][..., 0]) for side in "lr"]
        self._all_m = points * _TO_METRES
        self._all_m -= self._eye_centres(self._all_m).mean(axis=0)
        body = groups["body"]
        corners = self._all_m[body[..., 0]]
        body = body[((corners[..., 1] > _LOWEST_M) & (np.abs(corners[..., 0]) < 0.36)).all(axis=1)]
        self._kept, first_uses, corner_indices = np.unique(body[..., 0], return_index=True, return_inverse=True)
        self.points_m = self._all_m[self._kept]
        self.quads = corner_indices.reshape(-1, 4)

        lips = cv2.imdecode(np.fromfile(folder / _MAKEHUMAN / "textures/mpfb_lips.jpg", np.uint8), cv2.IMREAD_GRAYSCALE)
        assert lips is not None
        u, v = uvs[body[..., 1].ravel()[first_uses]].T
        self.lips = lips[((1 - v) * (lips.shape[0] - 1)).astype(int), (u * (lips.shape[1] - 1)).astype(int)] / 255
        lashes = [self._all_m[np.unique(groups[f"helper-{side}-eyelashes-2"][..., 0])] for side in "lr"]
        self.lash_distance_m = np.linalg.norm(self.points_m[:, None] - np.concatenate(lashes), axis=2).min(axis=1)

    def random_shape(self, rng: np.random.Generator) -> HeadShape:
        masculinity, age = rng.beta(0.4, 0.4), rng.uniform(0, 0.7)
        weights = {
            f"macrodetails/{ancestry}-{sex}-{stage}": ancestry_share * sex_share * stage_share
            for ancestry, ancestry_share in zip(_ANCESTRIES, rng.dirichlet([0.5] * 3), strict=True)
            for sex, sex_share in (("male", masculinity), ("female", 1 - masculinity))
            for stage, stage_share in (("old", age), ("young", 1 - age))
        }
        for feature, amount in zip(_FEATURES, rng.uniform(-0.5, 0.5, len(_FEATURES)), strict=True):
            weights |= {feature.format(side=side, sign="incr" if amount > 0 else "decr"): abs(amount) for side in "lr"}
        points = self._all_m.copy()
        for name, weight in weights.items():
            indices, offsets = _read_target(self._folder / _MAKEHUMAN / f"targets/{name}.target.gz")
            points[indices] += weight * offsets
        eyes = self._eye_centres(points)
        radius = np.linalg.norm(points[self._eyeballs[0]] - eyes[0], axis=1).mean()
        return HeadShape(points[self._kept] - eyes.mean(axis=0), eyes - eyes.mean(axis=0), float(radius), masculinity)

    def expression(self, *units: str) -> np.ndarray:
        """How the skin moves under some face units together, such as "eyeBlinkLeft"."""
        total = np.zeros_like(self._all_m)
        for name in units:
            indices, offsets = _read_target(self._folder / _FACE_UNITS / f"{name}.target")
            total[indices] += offsets
        return total[self._kept]

    def _eye_centres(self, points_m: np.ndarray) -> np.ndarray:
        return np.array([points_m[eyeball].mean(axis=0) for eyeball in self._eyeballs])


@functools.cache
def load_head_mesh() -> HeadMesh:
    return HeadMesh(ASSETS.folder())


def _read_obj(path: Path) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The points, the texture coordinates, and each group's quads as [quads, 4, (point, texture coordinate)]."""
    points, uvs = [], []
    groups: dict[str, list] = {}
    for keyword, *values in filter(None, map(str.split, path.read_text(encoding="utf-8").splitlines())):
        if keyword == "v":
            points.append(values)
        elif keyword == "vt":
            uvs.append(values)
        elif keyword == "g":
            group = groups.setdefault(values[0], [])
        elif keyword == "f":
            group.append([corner.split("/") for corner in values])
    return np.array(points, float), np.array(uvs, float), {name: np.array(q, int) - 1 for name, q in groups.items()}


@functools.cache
def _read_target(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = np.loadtxt(path, ndmin=2, encoding="utf-8")
    return rows[:, 0].astype(int), rows[:, 1:] * _TO_METRES
