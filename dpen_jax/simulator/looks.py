"""A driver's colouring: skin, hair, eyes and eyeglasses."""

import dataclasses

import cv2
import numpy as np

from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import smoothstep
from dpen_jax.simulator.head_mesh import HeadShape
from dpen_jax.simulator.props import muted_colour
from dpen_jax.simulator.shapes import Paint, beam
from dpen_jax.simulator.textures import SIZE_PX, noise

# The skin and eye textures are laid on from the front, and span this many metres.
SKIN_SPAN_M, EYE_SPAN_M = 0.26, 0.032
_SKIN_TONES = np.array([(0.96, 0.78, 0.69), (0.86, 0.64, 0.5), (0.64, 0.43, 0.31), (0.36, 0.23, 0.17)])
_HAIR_COLOURS = np.array([(0.07, 0.06, 0.06), (0.12, 0.09, 0.07), (0.27, 0.18, 0.11), (0.58, 0.45, 0.27), (0.55,) * 3])
_IRIS_COLOURS = np.array(
    [(0.16, 0.1, 0.06), (0.32, 0.19, 0.1), (0.38, 0.34, 0.17), (0.3, 0.42, 0.33), (0.33, 0.46, 0.6)]
)
_SHARE_WITH_EYEGLASSES = 0.3


@dataclasses.dataclass(frozen=True)
class Looks:
    skin_colour: np.ndarray
    hair_colour: np.ndarray
    hair_depth_m: float
    hairline_m: float
    skin_texture: np.ndarray
    eye_texture: np.ndarray
    # No quads if the driver wears none.
    eyeglasses: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator, shape: HeadShape) -> "Looks":
        tone = rng.uniform(0, 3)
        skin = np.array([np.interp(tone, range(4), channel) for channel in _SKIN_TONES.T]) * rng.uniform(0.97, 1.03, 3)
        # Fair hair and light eyes go with lighter skin.
        hair, iris = rng.integers(5 if tone < 1.6 else 2, size=2)
        eyeglasses = _eyeglasses(rng, shape)
        return cls(
            skin_colour=skin,
            hair_colour=_HAIR_COLOURS[hair] * rng.uniform(0.8, 1.2),
            hair_depth_m=rng.uniform(0.003, 0.018),
            hairline_m=rng.uniform(0.055, 0.08),
            skin_texture=_skin_texture(rng, shape.masculinity),
            eye_texture=_eye_texture(rng, _IRIS_COLOURS[iris] * rng.uniform(0.85, 1.15, 3)),
            eyeglasses=eyeglasses if rng.random() < _SHARE_WITH_EYEGLASSES else eyeglasses[:0],
        )


def front_uv(points_m: np.ndarray, span_m: float) -> np.ndarray:
    return 0.5 + points_m[..., :2] * (1, -1) / span_m


def _texel_positions(span_m: float) -> tuple[np.ndarray, np.ndarray]:
    steps = ((np.arange(SIZE_PX) + 0.5) / SIZE_PX - 0.5) * span_m
    return steps[None], -steps[:, None]


def _as_texture(colours: np.ndarray) -> np.ndarray:
    return (colours.clip(0, 1) * 255).astype(np.uint8)


def _skin_texture(rng: np.random.Generator, masculinity: float) -> np.ndarray:
    """Shades that multiply the skin's colour: mottling, eyebrows and stubble."""
    x, y = _texel_positions(SKIN_SPAN_M)
    x, grain = np.abs(x), noise(rng, 0.8)
    height, arch, thickness = rng.uniform((0.018, 5, 0.0025), (0.023, 12, 0.004))
    thickness *= (1 + 0.4 * masculinity) * (1.25 - 9 * x)
    brows = smoothstep(1.5 - np.abs(y - height + arch * (x - 0.036) ** 2) / np.maximum(thickness, 1e-4))
    brows *= smoothstep((x - 0.007) / 0.008) * smoothstep((0.06 - x) / 0.01) * rng.uniform(0.5, 0.8)
    stubble = (
        smoothstep((-0.046 - y + 3 * x**2) / 0.012) * smoothstep((y + 0.128) / 0.015) * smoothstep((0.1 - x) / 0.02)
    )
    stubble *= masculinity * rng.uniform(0, 0.7) ** 2
    shade = 0.95 + 0.012 * grain + 0.012 * noise(rng, 5) - (brows + stubble) * (1 + 0.18 * grain)
    flush = 0.012 * noise(rng, 12) + 0.06 * np.exp(-((x - 0.042) ** 2 + (y + 0.032) ** 2) / 0.02**2)
    return _as_texture(shade[..., None] * (1 - flush[..., None] * (0, 1, 0.9)))


def _eye_texture(rng: np.random.Generator, iris_colour: np.ndarray) -> np.ndarray:
    x, y = _texel_positions(EYE_SPAN_M)
    radius, iris_m, pupil_m = np.hypot(x, y), rng.uniform(0.0056, 0.0063), rng.uniform(0.0014, 0.0024)
    fibres = np.interp(np.arctan2(y, x), np.linspace(-np.pi, np.pi, 70), rng.normal(1, 0.18, 70))
    rings = smoothstep((radius - pupil_m) / 0.0004) * (1 - 0.6 * smoothstep((radius - iris_m + 0.0012) / 0.001))
    iris = 0.02 + iris_colour * (fibres * rings)[..., None]
    white = np.array([0.9, 0.87, 0.84]) - smoothstep((radius - 0.007) / 0.009)[..., None] * (0.05, 0.17, 0.17)
    outside = smoothstep((radius - iris_m) / 0.0006 + 0.5)[..., None]
    return cv2.blur(_as_texture(iris + outside * (white - iris)), (2, 2))


def _eyeglasses(rng: np.random.Generator, shape: HeadShape) -> np.ndarray:
    half_height, squareness, thickness = rng.uniform((0.015, 0.5, 0.0015), (0.021, 1, 0.004))
    paint, centre = Paint(Kind.PERSON, muted_colour(rng) * 0.4), shape.eyes_m[1, 0] + 0.002
    turn = np.linspace(0, 2 * np.pi, 21)
    across, up = (np.sign(wave) * np.abs(wave) ** squareness for wave in (np.cos(turn), np.sin(turn)))
    rim = np.stack([centre + 0.025 * across, half_height * up - 0.003, 0.029 - 0.004 * across], axis=1)
    temple = np.array([(centre + 0.025, 0.006, 0.025), (0.072, 0.006, 0.015), (0.078, 0.004, -0.075)])
    bridge = [(0.024 - centre, 0.004, 0.033), (0, 0.007, 0.035), (centre - 0.024, 0.004, 0.033)]
    paths = [path * (side, 1, 1) for path in (rim, temple) for side in (-1, 1)]
    return np.concatenate([beam(path, thickness, paint) for path in [*paths, bridge]])
