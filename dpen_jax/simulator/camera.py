"""A camera's place and lens: the mapping between points in the car and pixels."""

import dataclasses
import math

import numpy as np

from dpen_jax.simulator.geometry import unit


@dataclasses.dataclass(frozen=True)
class Lens:
    """A ray at angle a from the axis lands f tan(k a) / k from the centre, where k is `straightness`.

    1 is a pinhole, and 0 the equidistant fisheye of an action camera. Pixel (0, 0) covers the square from 0 to 1.
    """

    size_px: tuple[int, int]
    field_of_view_deg: float
    straightness: float

    @property
    def focal_px(self) -> float:
        return self.size_px[0] / 2 / math.tan(self._k * math.radians(self.field_of_view_deg) / 2) * self._k

    @property
    def _k(self) -> float:
        return max(self.straightness, 1e-4)

    def pixel(self, ray: np.ndarray) -> tuple[float, float] | None:
        """Where a ray in the camera's own axes lands, or None if that is outside the picture."""
        angle = math.atan2(math.hypot(ray[0], ray[1]), ray[2])
        if angle >= math.pi / 2:
            return None
        right, up = unit(ray[:2]) * self.focal_px * math.tan(self._k * angle) / self._k
        width, height = self.size_px
        x, y = float(width / 2 + right), float(height / 2 - up)
        return (x, y) if 0 <= x < width and 0 <= y < height else None

    def rays(self) -> np.ndarray:
        """The ray through the middle of each pixel, [height, width, 3], scaled to z = 1."""
        width, height = self.size_px
        right, up = np.meshgrid(
            np.arange(width, dtype=np.float32) + (1 - width) / 2, (height - 1) / 2 - np.arange(height, dtype=np.float32)
        )
        radius = np.maximum(np.hypot(right, up), 1e-3)
        scale = np.tan(np.arctan(radius * (self._k / self.focal_px)) / self._k) / radius
        return np.stack([right * scale, up * scale, np.ones_like(scale)], axis=-1)


@dataclasses.dataclass(frozen=True)
class Camera:
    lens: Lens
    position_m: np.ndarray
    rotation: np.ndarray

    def pixel(self, point_m: np.ndarray) -> tuple[float, float] | None:
        return self.lens.pixel((point_m - self.position_m) @ self.rotation)
