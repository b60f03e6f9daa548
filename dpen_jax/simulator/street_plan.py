"""Where everything stands along one lap of a street. Traffic keeps right, and the driver's lane is centred on x = 0."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from dpen_jax.simulator import props
from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import rotation
from dpen_jax.simulator.shapes import Paint, floor, moved
from dpen_jax.simulator.textures import Texture

LAP_M = 800.0
_BLOCK_M = 100.0
_CROSSING_M = 10.0
_SLAB_M = 10.0
_LANE_M = 3.3
_RIGHT_KERB_M = 4.7
_SIDEWALK_M = 3.5
_MARKING = Paint(Kind.ROAD, (0.85, 0.85, 0.82))


@dataclasses.dataclass(frozen=True)
class Thing:
    shape: np.ndarray
    x_m: float
    z_m: float
    # How far off it is still drawn.
    range_m: float = 130.0
    speed_m_s: float = 0.0
    # How far it moves to the left while the driver comes near.
    crosses_m: float = 0.0


def plan_street(rng: np.random.Generator) -> list[Thing]:
    lanes = int(rng.integers(2, 4))
    kerbs_m = (-(lanes - 0.5) * _LANE_M - 2.2, _RIGHT_KERB_M)
    return [
        *_ground(rng, lanes, kerbs_m),
        *_buildings(rng, kerbs_m),
        *_furniture(rng, kerbs_m),
        *_vehicles(rng, lanes, kerbs_m),
        *_people(rng, kerbs_m),
    ]


def _spaced(rng: np.random.Generator, least_m: float, mean_extra_m: float) -> list[float]:
    places = np.cumsum(least_m + rng.exponential(mean_extra_m, int(LAP_M / least_m)))
    return places[places < LAP_M].tolist()


def _clear_of_crossings(z_m: float) -> bool:
    return _CROSSING_M + 3 < z_m % _BLOCK_M < _BLOCK_M - 3


def _ground(rng: np.random.Generator, lanes: int, kerbs_m: tuple[float, float]) -> Iterator[Thing]:
    left, right = kerbs_m
    span = (-_SLAB_M / 2, _SLAB_M / 2)
    asphalt = Paint(Kind.ROAD, np.full(3, rng.uniform(0.4, 0.62)), Texture.ASPHALT, (2, 1))
    paving = Paint(Kind.SIDEWALK, rng.uniform(0.68, 0.76, 3), Texture.PAVING, (0.5, 1))
    grass = Paint(Kind.TERRAIN, (0.45, 0.6, 0.3), Texture.LEAVES, (20, 4))
    road = floor(kerbs_m, 0, span, asphalt)
    plain = [floor((x - 0.07, x + 0.07), 0.02, (-2, 2), _MARKING) for x in (0.5 - np.arange(lanes)) * _LANE_M]
    plain += [floor(x, 0, span, paving) for x in ((left - _SIDEWALK_M, left), (right, right + _SIDEWALK_M))]
    plain += [floor(x, 0, span, grass) for x in ((-120, left - _SIDEWALK_M), (right + _SIDEWALK_M, 120))]
    crossing = [floor((x, x + 0.5), 0.02, (-4.5, -1.5), _MARKING) for x in np.arange(left + 0.4, right - 0.5, 1.1)]
    crossing += [floor(x, 0, span, dataclasses.replace(asphalt, repeats=(16, 1))) for x in ((-120, left), (right, 120))]
    slabs = np.concatenate([*plain, road]), np.concatenate([*crossing, road])
    for z in np.arange(0, LAP_M, _SLAB_M):
        yield Thing(slabs[int(z % _BLOCK_M < _CROSSING_M)], 0, z + _SLAB_M / 2, range_m=320)


def _buildings(rng: np.random.Generator, kerbs_m: tuple[float, float]) -> Iterator[Thing]:
    built_share = rng.uniform(0.6, 1)
    for side, kerb in zip((-1, 1), kerbs_m, strict=True):
        for block in np.arange(0, LAP_M, _BLOCK_M):
            walls = block + np.linspace(_CROSSING_M + 2, _BLOCK_M - 2, 6) + rng.uniform(-2, 2, 6)
            for start, end in itertools.pairwise(walls):
                if rng.random() < built_share:
                    x = kerb + side * (_SIDEWALK_M + 6 + rng.exponential(1.5))
                    yield Thing(props.building(rng, end - start), x, (start + end) / 2, range_m=320)


def _furniture(rng: np.random.Generator, kerbs_m: tuple[float, float]) -> Iterator[Thing]:
    trees, signs = [props.tree(rng) for _ in range(8)], [props.sign(rng) for _ in range(12)]
    for side, kerb in zip((-1, 1), kerbs_m, strict=True):
        for z in filter(_clear_of_crossings, _spaced(rng, 7, rng.uniform(8, 35))):
            yield Thing(trees[rng.integers(len(trees))], kerb + side * 1.2, z, range_m=180)
        for z in filter(_clear_of_crossings, _spaced(rng, 15, 35)):
            yield Thing(signs[rng.integers(len(signs))], kerb + side * 0.3, z)
    for z in np.arange(0, LAP_M, _BLOCK_M):
        yield Thing(props.traffic_light(rng), kerbs_m[1] + 0.3, z - 1)


def _vehicles(rng: np.random.Generator, lanes: int, kerbs_m: tuple[float, float]) -> Iterator[Thing]:
    cars = [props.vehicle(rng, Kind.CAR) for _ in range(16)]
    fleet = [*cars, props.vehicle(rng, Kind.TRUCK), props.vehicle(rng, Kind.BUS)]
    about_turn = rotation(180)
    for x in (kerbs_m[0] + 1.05, kerbs_m[1] - 1.05):
        for z in filter(_clear_of_crossings, _spaced(rng, 5.5, rng.uniform(6, 30))):
            yield Thing(moved(cars[rng.integers(len(cars))], 0, about_turn if x < 0 else None), x, z)
    for lane in range(1, lanes):
        oncoming = lane == lanes - 1
        speed = -rng.uniform(7, 12) if oncoming else rng.uniform(10, 14)
        for z in _spaced(rng, 14, rng.uniform(20, 60)):
            shape = moved(fleet[rng.integers(len(fleet))], 0, about_turn if oncoming else None)
            yield Thing(shape, -lane * _LANE_M + rng.normal(0, 0.15), z, speed_m_s=speed)


def _people(rng: np.random.Generator, kerbs_m: tuple[float, float]) -> Iterator[Thing]:
    people = [props.person(rng) for _ in range(14)]
    for side, kerb in zip((-1, 1), kerbs_m, strict=True):
        for z in _spaced(rng, 2, rng.uniform(15, 45)):
            x, speed = kerb + side * rng.uniform(0.6, 3), rng.choice([-1.4, 0, 1.4])
            yield Thing(people[rng.integers(len(people))], x, z, range_m=90, speed_m_s=speed)
    for z in np.arange(2, LAP_M, _BLOCK_M):
        if rng.random() < 0.5:
            walker = moved(people[rng.integers(len(people))], 0, rotation(90))
            yield Thing(walker, rng.uniform(3, 5), z, range_m=90, crosses_m=8)
    for z in _spaced(rng, 40, 130):
        yield Thing(props.cyclist(rng), 2.1, z, range_m=90, speed_m_s=4.5)
