"""What a driver chooses to look at, and when: an endless list of fixations."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.simulator.cabin import NOMINAL_EYES_M, Cabin
from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import angles_deg, direction
from dpen_jax.simulator.street import Street

# Scripts begin early because, in a raw study, a camera may start before the scene camera does.
START_S = -6.0
_ROAD_SHARE, _OBJECT_SHARE = 0.42, 0.3
# The yaw and pitch between which the street can be seen through the windscreen.
_WINDSCREEN_DEG = np.array([[-24, -9], [50, 16]])
_INTEREST = {Kind.PERSON: 2.0, Kind.RIDER: 3.0, Kind.TRAFFIC_LIGHT: 2.0, Kind.TRAFFIC_SIGN: 1.5, Kind.BICYCLE: 0.0}
_CHANCE_OF_LONG_GLANCE = {"lap": 0.5, "center_stack": 0.5, "eyes_closed": 0.4, "left": 0.25, "right": 0.25}

# A point in the car's axes at each time.
Target = Callable[[float], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Fixation:
    """It begins with the saccade that leads to it, and lasts until the next one begins."""

    start_s: float
    zone: str
    target: Target


def script_gaze(
    rng: np.random.Generator, street: Street, cabin: Cabin, seat_m: np.ndarray, glances_per_minute: float
) -> Iterator[Fixation]:
    """Spells of watching the street, each followed by a glance away. Zones are dealt like cards, so all occur."""
    time_s = START_S
    away = [zone for zone in CABIN_ZONES if zone != "forward"]
    for zone in itertools.chain.from_iterable(rng.permutation(away).tolist() for _ in itertools.count()):
        spell_s = max(60 / glances_per_minute - 1.6, 1) if glances_per_minute else np.inf
        glance_start_s = time_s + rng.gamma(3) / 3 * spell_s
        while time_s < glance_start_s:
            duration_s = float(np.clip(rng.lognormal(np.log(0.42), 0.5), 0.18, 1.6))
            target = _street_target(rng, street, time_s, duration_s)
            if not any(cabin.hides(target(t), seat_m) for t in (time_s, time_s + duration_s)):
                yield Fixation(time_s, "forward", target)
                time_s += duration_s
        is_long = rng.random() < _CHANCE_OF_LONG_GLANCE.get(zone, 0.1)
        duration_s = rng.uniform(1.8, 5) if is_long else rng.uniform(0.3, 1.4)
        looks = 1 if zone == "eyes_closed" else max(1, int(duration_s / 0.8))
        for start_s in np.linspace(time_s, time_s + duration_s, looks, endpoint=False).tolist():
            spot = _afar(rng.normal(0, 4), -8) if zone == "eyes_closed" else cabin.spot(rng, zone)
            yield Fixation(start_s, zone, _still(spot))
        time_s += duration_s


def _street_target(rng: np.random.Generator, street: Street, start_s: float, duration_s: float) -> Target:
    """The road ahead, an object, or anywhere at all. The choice is by chance, so the scene does not give it away."""
    choice = rng.random()
    if choice < _ROAD_SHARE:
        ahead = np.array([0, 0.8, rng.uniform(15, 60)])
        ahead[:2] += rng.normal(0, (0.13, 0.04)) * ahead[2]
        return lambda time_s: street.to_car(ahead, time_s)
    if choice < _ROAD_SHARE + _OBJECT_SHARE:
        index = _choose_object(rng, street, start_s, duration_s)
        if index is not None:
            aside = rng.normal(0, 0.12, 3)
            return lambda time_s: street.object_positions(time_s)[index] + aside
    return _still(_afar(*rng.uniform(*_WINDSCREEN_DEG)))


def _choose_object(rng: np.random.Generator, street: Street, start_s: float, duration_s: float) -> int | None:
    """An object that stays in the windscreen until the eyes have left it; near ones and people are likelier."""
    offsets = np.stack([street.object_positions(t) for t in (start_s, start_s + duration_s + 0.1)]) - NOMINAL_EYES_M
    angles, distances_m = angles_deg(offsets), offsets[..., 2]
    in_view = ((angles > _WINDSCREEN_DEG[0]) & (angles < _WINDSCREEN_DEG[1])).all(axis=(0, 2))
    candidates = np.flatnonzero(in_view & ((distances_m > 4) & (distances_m < 70)).all(axis=0))
    weights = (
        np.array([_INTEREST.get(street.object_kinds[i], 1.0) for i in candidates]) / distances_m[0, candidates] ** 2
    )
    return int(rng.choice(candidates, p=weights / weights.sum())) if weights.any() else None


def _afar(yaw_deg: float, pitch_deg: float) -> np.ndarray:
    return NOMINAL_EYES_M + 30 * direction(yaw_deg, pitch_deg)


def _still(point_m: np.ndarray) -> Target:
    return lambda _: point_m
