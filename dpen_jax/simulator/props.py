"""The things that stand or move in a street. Each is built at the origin, on the ground, heading along z."""

import numpy as np

from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import rotation
from dpen_jax.simulator.shapes import Paint, beam, box, floor, lathe, moved, panel
from dpen_jax.simulator.textures import VARIANTS, Texture

_BLACK = (0.07, 0.07, 0.08)
_GLASS = (0.13, 0.17, 0.21)
_METAL = Paint(Kind.POLE, (0.4, 0.42, 0.43))
_WALL_COLOURS = ((0.75, 0.45, 0.36), (0.95, 0.88, 0.72), (0.75, 0.76, 0.8), (0.62, 0.52, 0.45), (0.95, 0.95, 0.92))


def muted_colour(rng: np.random.Generator) -> np.ndarray:
    """A colour of paint or cloth: most are near grey."""
    saturation = rng.random() ** 1.5
    return saturation * rng.uniform(0.05, 0.9, 3) + (1 - saturation) * rng.uniform(0.1, 0.95)


def vehicle(rng: np.random.Generator, kind: Kind) -> np.ndarray:
    body, glass = Paint(kind, muted_colour(rng), Texture.GRAIN), Paint(kind, _GLASS)
    if kind == Kind.CAR:
        side, end, waist, top = rng.uniform((0.84, 2.0, 0.85, 1.35), (0.95, 2.4, 1.05, 1.7))
        upper = [
            box((-side, waist, -0.9 * end), (side, top, 0.5 * end), glass, top_scale=(0.8, 0.62))[:4],
            box((-0.81 * side, top - 0.03, -0.65 * end), (0.81 * side, top + 0.04, 0.25 * end), body),
        ]
    else:
        side, end, waist = 1.15, (5.0 if kind == Kind.BUS else 3.2), rng.uniform(2.7, 3.1)
        windows = box((-side - 0.02, 1.6, -end - 0.02), (side + 0.02, 2.4, end + 0.02), glass)
        lettering = Paint(kind, (1, 1, 1), Texture.SIGN + int(rng.integers(VARIANTS)))
        upper = [windows[:4]] if kind == Kind.BUS else [windows[2:3], panel((-0.6, 0.6), (1.4, 2.5), -3.23, lettering)]
    parts = [box((-side, 0.28, -end), (side, waist, end), body), *upper]
    for turn_deg, lamp in ((0, Paint(kind, (1.0, 0.1, 0.07))), (180, Paint(kind, (1.3, 1.3, 1.15)))):
        lamps = [panel((x - 0.17, x + 0.17), (0.66, 0.82), -end - 0.03, lamp) for x in (0.22 - side, side - 0.22)]
        plate = panel((-0.25, 0.25), (0.48, 0.61), -end - 0.03, Paint(kind, (1.1, 1.1, 1.0)))
        parts.append(moved(np.concatenate([*lamps, plate]), 0, rotation(turn_deg)))
    for z in (-0.62 * end, 0.62 * end):
        parts.append(box((-side - 0.02, 0, z - 0.33), (side + 0.02, 0.6, z + 0.33), Paint(kind, _BLACK), (1, 0.6))[:4])
    parts.append(floor((-side - 0.1, side + 0.1), 0.03, (-end - 0.2, end + 0.2), Paint(Kind.ROAD, (0.13, 0.13, 0.14))))
    return np.concatenate(parts)


def person(rng: np.random.Generator, kind: Kind = Kind.PERSON) -> np.ndarray:
    height = rng.uniform(1.55, 1.9)
    coat, trousers = Paint(kind, muted_colour(rng)), Paint(kind, muted_colour(rng) * 0.5)
    skin = Paint(kind, np.array([0.9, 0.68, 0.56]) * rng.uniform(0.35, 1))
    hip, shoulder = 0.5 * height, 0.84 * height
    parts = [
        box((-0.19, hip, -0.11), (0.19, shoulder, 0.11), coat),
        lathe([(0.05, shoulder), (0.11, height - 0.12), (0.04, height)], 5, skin),
    ]
    for side in (-1, 1):
        parts.append(beam([(0.1 * side, 0, 0.22 * side), (0.09 * side, hip, 0)], 0.14, trousers))
        parts.append(beam([(0.27 * side, hip, -0.15 * side), (0.22 * side, shoulder, 0)], 0.08, coat))
    return np.concatenate(parts)


def cyclist(rng: np.random.Generator) -> np.ndarray:
    turn = np.linspace(0, 2 * np.pi, 7)
    wheel = np.stack([0 * turn, 0.34 + 0.33 * np.sin(turn), 0.33 * np.cos(turn)], axis=1)
    tyre = beam(wheel, 0.05, Paint(Kind.BICYCLE, _BLACK))
    frame = beam([(0, 0.34, -0.55), (0, 0.85, 0.4), (0, 0.34, 0.55)], 0.05, Paint(Kind.BICYCLE, muted_colour(rng)))
    rider = moved(person(rng, Kind.RIDER), (0, 0.15, -0.15))
    return np.concatenate([rider, frame, moved(tyre, (0, 0, -0.55)), moved(tyre, (0, 0, 0.55))])


def tree(rng: np.random.Generator) -> np.ndarray:
    radius, base, height = rng.uniform((1.4, 2.6, 3), (2.5, 3.6, 5.5))
    leaves = Paint(Kind.VEGETATION, rng.uniform((0.25, 0.5, 0.15), (0.55, 0.7, 0.3)), Texture.LEAVES)
    outline = [(0.1, 0), (0.9, 0.2), (1, 0.6), (0.35, 1)]
    crown = lathe([(radius * r, base + height * y) for r, y in outline], 6, leaves)
    return np.concatenate(
        [crown, beam([(0, 0, 0), (0, base + 0.3, 0)], 0.28, Paint(Kind.VEGETATION, (0.3, 0.22, 0.15)))]
    )


def sign(rng: np.random.Generator) -> np.ndarray:
    half, height = rng.uniform((0.33, 2.3), (0.55, 3.2))
    face = Paint(Kind.TRAFFIC_SIGN, (1.15, 1.15, 1.15), Texture.SIGN + int(rng.integers(VARIANTS)))
    plate = panel((-half, half), (height - half, height + half), -0.1, face)
    return np.concatenate([plate, beam([(0, 0, 0), (0, height, 0)], 0.08, _METAL)])


def traffic_light(rng: np.random.Generator) -> np.ndarray:
    """A light that hangs over the road, to the left of its pole."""
    x = -rng.uniform(2.5, 5)
    housing = box((x - 0.22, 4.3, -0.15), (x + 0.22, 5.4, 0.15), Paint(Kind.TRAFFIC_LIGHT, _BLACK))
    lamp = panel((x - 0.14, x + 0.14), (4.38, 4.66), -0.2, Paint(Kind.TRAFFIC_LIGHT, (0.2, 2.0, 0.9)))
    return np.concatenate([housing, lamp, beam([(0, 0, 0), (0, 5.3, 0), (x, 5.5, 0)], 0.14, _METAL)])


def building(rng: np.random.Generator, length_m: float) -> np.ndarray:
    """Shops under storeys of windows, 12 m deep."""
    colour = np.array(_WALL_COLOURS[rng.integers(len(_WALL_COLOURS))]) * rng.uniform(0.8, 1.1, 3) ** 0.5
    storeys, (shop, wall) = int(rng.integers(1, 6)), rng.integers(VARIANTS, size=2).tolist()
    shops = Paint(Kind.BUILDING, (colour + 1) / 2, Texture.SHOP + shop, (round(length_m / 8), 1))
    walls = Paint(Kind.BUILDING, colour, Texture.WALL + wall, (round(length_m / 9), storeys / 3))
    half = length_m / 2
    blocks = [box((-6, 0, -half), (6, 3.8, half), shops), box((-6, 3.8, -half), (6, 3.8 + 3 * storeys, half), walls)]
    return np.concatenate([block[:4] for block in blocks])
