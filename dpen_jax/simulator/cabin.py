"""The driver's own car, a left-hand drive: its surfaces, and where each gaze zone lies."""

import numpy as np

from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import angles_deg, rotation
from dpen_jax.simulator.light import Light
from dpen_jax.simulator.props import muted_colour
from dpen_jax.simulator.shapes import POSITION, Paint, beam, box, cast_ray, floor, panel, quads
from dpen_jax.simulator.textures import Texture

NOMINAL_EYES_M = np.array([-0.37, 1.22, 0.0])
# The middle and half-size of each spot that a glance at a zone may land on. At the sides: a mirror, and a window.
_ZONE_SPOTS = {
    "left": (((-0.95, 1.04, 0.62), (0.06, 0.04, 0)), ((-0.85, 1.18, 0.33), (0, 0.05, 0.12))),
    "right": (((0.95, 1.04, 0.62), (0.06, 0.04, 0)), ((0.85, 1.17, 0.5), (0, 0.06, 0.1))),
    "rearview": (((0, 1.335, 0.47), (0.08, 0.02, 0)),),
    "speedometer": (((-0.37, 0.95, 0.66), (0.1, 0.035, 0)),),
    "center_stack": (((0, 0.82, 0.6), (0.09, 0.08, 0)),),
    "lap": (((-0.31, 0.76, 0.36), (0.1, 0.04, 0.04)),),
}


class Cabin:
    def __init__(self, rng: np.random.Generator, light: Light) -> None:
        # Cars differ in proportions; stretching about the driver's eyes keeps the seat where it is.
        self._stretch = rng.uniform(0.93, 1.07, 3)
        tint = rng.uniform(0.94, 1.06, 3)
        trim = Paint(Kind.HOOD, tint * rng.uniform(0.16, 0.4), Texture.GRAIN, (3, 2))
        lining = Paint(Kind.HOOD, tint * rng.uniform(0.45, 0.85), Texture.GRAIN, (2, 2))
        cloth = Paint(Kind.HOOD, 0.1 + muted_colour(rng) * 0.45, Texture.GRAIN)
        body = Paint(Kind.HOOD, muted_colour(rng), Texture.GRAIN)
        shape = np.concatenate([*_controls(), *_front(trim, body), *_shell(trim, lining), *_seats(cloth)])
        shape[..., POSITION] = self._stretched(shape[..., POSITION])
        self.shape = light.shade(shape)

    def spot(self, rng: np.random.Generator, zone: str) -> np.ndarray:
        """A point to look at in a zone."""
        middle, half_size = _ZONE_SPOTS[zone][rng.integers(len(_ZONE_SPOTS[zone]))]
        return self._stretched(middle + rng.uniform(-1, 1, 3) * half_size)

    def hides(self, point_m: np.ndarray, eyes_m: np.ndarray) -> bool:
        """Whether a pillar, a mirror or the dashboard stands between the eyes and a point in the street."""
        return cast_ray(self.shape, eyes_m, rotation(*angles_deg(point_m - eyes_m))) is not None

    def _stretched(self, points_m: np.ndarray) -> np.ndarray:
        return NOMINAL_EYES_M + (points_m - NOMINAL_EYES_M) * self._stretch


def _controls() -> list[np.ndarray]:
    black, mirror = Paint(Kind.HOOD, (0.1, 0.1, 0.11)), Paint(Kind.HOOD, (0.6, 0.6, 0.6), Texture.WALL, (1, 0.3))
    turn = np.linspace(0, 2 * np.pi, 21)
    rim = np.stack([-0.37 + 0.18 * np.cos(turn), 0.87 + 0.17 * np.sin(turn), 0.46 + 0.06 * np.sin(turn)], axis=1)
    parts = [
        beam(rim, 0.03, black),
        beam([(-0.54, 0.87, 0.46), (-0.37, 0.84, 0.48), (-0.2, 0.87, 0.46)], 0.05, black),
        panel((-0.52, -0.22), (0.89, 1.0), 0.655, Paint(Kind.HOOD, (1.3, 1.3, 1.3), Texture.DIALS)),
        box((-0.55, 0.87, 0.66), (-0.19, 1.015, 0.8), black, top_scale=(0.9, 1)),
        panel((-0.13, 0.13), (0.69, 0.94), 0.6, Paint(Kind.HOOD, (1.2, 1.2, 1.2), Texture.CONSOLE)),
        beam([(0, 1.36, 0.49), (0, 1.43, 0.42)], 0.02, black),
    ]
    for x, y, z, half_width, half_height in (
        (0, 1.335, 0.47, 0.11, 0.03),
        (-0.95, 1.04, 0.62, 0.09, 0.055),
        (0.95, 1.04, 0.62, 0.09, 0.055),
    ):
        low, high = (
            np.array([x - half_width, y - half_height, z]),
            np.array([x + half_width, y + half_height, z + 0.03]),
        )
        parts.append(panel((low[0], high[0]), (low[1], high[1]), z - 0.003, mirror))
        parts.append(box(low - (0.008, 0.008, 0), high + 0.008, black))
    return parts


def _front(trim: Paint, body: Paint) -> list[np.ndarray]:
    """The dashboard, wipers and hood, curved across the car."""
    x = np.linspace(-0.8, 0.8, 11)

    def edge(y: float, z: float, droop_m: float, sweep_m: float) -> np.ndarray:
        return np.stack([x, y - droop_m * (x / 0.8) ** 2, z - sweep_m * (x / 0.8) ** 2], axis=1)

    def band(near: np.ndarray, far: np.ndarray, paint: Paint) -> np.ndarray:
        return quads(np.stack([near[:-1], near[1:], far[1:], far[:-1]], axis=1), paint)

    lip, sill = edge(0.95, 0.67, 0, 0), edge(0.96, 1.2, 0.01, 0.12)
    crest, nose = edge(0.945, 1.6, 0.05, 0.1), edge(0.85, 2.15, 0.06, 0.25)
    black = Paint(Kind.HOOD, (0.06, 0.06, 0.06))
    return [
        *(beam([(start, 0.965, 1.2), (start + 0.5, 0.985, 1.18)], 0.012, black) for start in (-0.55, 0.05)),
        *(floor((start, start + 0.3), 0.962, (0.98, 1.01), black) for start in (-0.5, -0.15, 0.2)),
        band(edge(0.4, 0.62, 0, 0), lip, trim),
        band(lip, sill, trim),
        band(sill, crest, body),
        band(crest, nose, body),
    ]


def _shell(trim: Paint, lining: Paint) -> list[np.ndarray]:
    parts = [floor((-0.66, 0.66), 1.44, (-1.5, 0.38), lining), floor((-0.8, 0.8), 0.4, (-1.9, 0.7), trim)]
    parts.append(panel((-0.8, 0.8), (0.4, 1.05), -1.9, trim))
    parts.append(beam([(-0.64, 1.44, 0.38), (0.64, 1.44, 0.38)], 0.05, lining))
    for side in (-1, 1):
        waist, roof = 0.79 * side, 0.64 * side
        parts.append(quads([(waist, 0.4, -1.9), (waist, 0.4, 1.1), (waist, 0.97, 1.1), (waist, 1.0, -1.9)], trim))
        parts.append(beam([(waist, 0.94, 1.14), (roof, 1.43, 0.36)], 0.065, lining))
        parts.append(beam([(roof, 1.43, 0.38), (roof, 1.43, -1.5)], 0.07, lining))
        parts.append(beam([(waist, 0.95, -0.35), (roof, 1.43, -0.4)], 0.11, lining))
        parts.append(beam([(waist, 0.95, -1.75), (roof, 1.43, -1.4)], 0.22, lining))
    return parts


def _seats(cloth: Paint) -> list[np.ndarray]:
    parts = [box((-0.75, 0.4, -1.4), (0.75, 1.05, -1.2), cloth)]
    for x in (-0.37, 0.37):
        parts.append(box((x - 0.27, 0.4, -0.48), (x + 0.27, 1.04, -0.33), cloth, top_scale=(0.8, 0.8)))
        parts.append(box((x - 0.13, 1.09, -0.45), (x + 0.13, 1.29, -0.34), cloth, top_scale=(0.8, 0.7)))
        parts += [beam([(x + dx, 1.0, -0.4), (x + dx, 1.1, -0.4)], 0.012, cloth) for dx in (-0.06, 0.06)]
    return parts
