"""A session's daylight."""

import dataclasses

import numpy as np

from dpen_jax.simulator import shapes
from dpen_jax.simulator.geometry import direction


@dataclasses.dataclass(frozen=True)
class Light:
    towards_sun: np.ndarray
    sun_colour: np.ndarray
    sky_colour: np.ndarray
    haze_colour: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Light":
        """Anything from an overcast noon to a low, warm sun."""
        height_deg, clearness = rng.uniform(8, 60), rng.uniform(0.15, 1)
        warmth = 1 - height_deg / 60
        sun = clearness * 0.6 * np.array([1, 1 - 0.2 * warmth, 1 - 0.45 * warmth])
        sky = (0.85 - 0.25 * clearness) * (1 - 0.2 * warmth) * np.array([0.96, 0.98, 1.04])
        return cls(direction(rng.uniform(0, 360), height_deg), sun, sky, sky * 0.95 + sun * 0.35)

    def shade(self, shape: np.ndarray) -> np.ndarray:
        """The shape with this light baked into its colours."""
        normals = shapes.normals(shape[..., shapes.POSITION])
        sunlit = np.maximum(normals @ self.towards_sun, 0)[:, None]
        skylit = 0.92 + 0.18 * normals[:, 1:2] + 0.08 * normals[:, 2:3]
        lit = shape.copy()
        lit[..., shapes.COLOUR] *= (sunlit * self.sun_colour + skylit * self.sky_colour)[:, None]
        return lit
