"""Shapes made of quads, and rays cast at them.

A vertex is ten floats, sliced by the constants below; a shape is a float32 array [quads, 4, 10]. The very quads that
are drawn are the ones that the line of sight is cast at, so labels and pictures cannot disagree.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import unit
from dpen_jax.simulator.textures import Texture

POSITION, COLOUR, UV, LAYER, TAG = slice(0, 3), slice(3, 6), slice(6, 8), 8, 9
VERTEX_FLOATS = 10
# Corners run bottom left, bottom right, top right, top left; a texture's first row is its top.
_CORNER_UV = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
_BOX_CORNERS = np.array([[x, y, z] for y in (0, 1) for x, z in ((0, 0), (1, 0), (1, 1), (0, 1))])
_BOX_FACES = np.array([[0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7], [4, 5, 6, 7]])


@dataclasses.dataclass(frozen=True)
class Paint:
    kind: Kind
    colour: ArrayLike
    texture: int = Texture.PLAIN
    repeats: tuple[float, float] = (1, 1)


def quads(corners: ArrayLike, paint: Paint) -> np.ndarray:
    positions = np.reshape(corners, (-1, 4, 3))
    shape = np.empty((len(positions), 4, VERTEX_FLOATS), np.float32)
    shape[..., POSITION] = positions
    shape[..., COLOUR] = paint.colour
    shape[..., UV] = _CORNER_UV * paint.repeats
    shape[..., LAYER] = paint.texture
    shape[..., TAG] = paint.kind
    return shape


def floor(x: Sequence[float], y: float, z: Sequence[float], paint: Paint) -> np.ndarray:
    """A level rectangle that faces up."""
    return quads([(x[0], y, z[0]), (x[1], y, z[0]), (x[1], y, z[1]), (x[0], y, z[1])], paint)


def panel(x: Sequence[float], y: Sequence[float], z: float, paint: Paint) -> np.ndarray:
    """An upright rectangle that faces the driver."""
    return quads([(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)], paint)


def box(low: ArrayLike, high: ArrayLike, paint: Paint, top_scale: tuple[float, float] = (1, 1)) -> np.ndarray:
    """The near, right, far, left and top faces of a box, whose top may be narrower and shorter than its base."""
    fractions = _BOX_CORNERS.astype(float)
    fractions[4:, ::2] = 0.5 + (fractions[4:, ::2] - 0.5) * top_scale
    return quads((low + fractions * np.subtract(high, low))[_BOX_FACES], paint)


def beam(points: ArrayLike, thickness_m: float, paint: Paint) -> np.ndarray:
    """A square rod through a line of points."""
    path = np.asarray(points, float)
    along = unit(np.gradient(path, axis=0))
    # Any fixed direction serves, so long as no rod runs along it.
    across = unit(np.cross(along, (0.31, 0.22, 0.93)))
    other = np.cross(across, along)
    return _skin(path[:, None] + np.stack([across, other, -across, -other], axis=1) * thickness_m * 0.7, paint)


def lathe(profile: Sequence[tuple[float, float]], sides: int, paint: Paint) -> np.ndarray:
    """The surface swept round the y axis by (radius, height) points."""
    angle = np.arange(sides) * 2 * np.pi / sides
    rings = [np.stack([r * np.cos(angle), np.full(sides, y), r * np.sin(angle)], axis=1) for r, y in profile]
    return _skin(np.array(rings), paint)


def _skin(rings: np.ndarray, paint: Paint) -> np.ndarray:
    following = np.roll(rings, -1, axis=1)
    return quads(np.stack([rings[:-1], following[:-1], following[1:], rings[1:]], axis=2), paint)


def moved(shape: np.ndarray, offset_m: ArrayLike = 0.0, rotation: np.ndarray | None = None) -> np.ndarray:
    result = shape.copy()
    result[..., POSITION] = (shape[..., POSITION] if rotation is None else shape[..., POSITION] @ rotation.T) + offset_m
    return result


def normals(corners: np.ndarray) -> np.ndarray:
    """The outward direction of quads [n, 4, 3]."""
    return unit(np.cross(corners[:, 3] - corners[:, 1], corners[:, 2] - corners[:, 0]))


def triangles(quad_indices: np.ndarray) -> np.ndarray:
    return quad_indices.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)


def cast_ray(shape: np.ndarray, origin_m: np.ndarray, axes: np.ndarray) -> tuple[float, int] | None:
    """The distance to the first quad along the third column of the rotation `axes`, and that quad's index."""
    x, y, depth = axes.T @ shape[..., POSITION].reshape(-1, 3).T - (origin_m @ axes)[:, None]
    candidates = np.flatnonzero(_straddles_zero(x) & _straddles_zero(y))
    corners = triangles(4 * candidates[:, None] + np.arange(4))
    x, y, depth = x[corners], y[corners], depth[corners]
    # Barycentric weights of the ray, which is the origin of the (x, y) plane.
    weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]
    with np.errstate(divide="ignore", invalid="ignore"):
        weights /= weights.sum(axis=1, keepdims=True)
        distances = (weights * depth).sum(axis=1)
    hits = np.flatnonzero((weights >= 0).all(axis=1) & (distances > 0))
    if not len(hits):
        return None
    first = hits[distances[hits].argmin()]
    return float(distances[first]), int(candidates[first // 2])


def _straddles_zero(corner_values: np.ndarray) -> np.ndarray:
    # Reading a quad's four flags as one word is many times faster than reducing over an axis of four.
    flags = (corner_values > 0).view(np.uint32)
    return (flags != 0) & (flags != 0x01010101)
