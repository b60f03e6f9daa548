"""The street as it lies round the moving car at any moment."""

import dataclasses

import numpy as np

from dpen_jax.simulator import props, shapes
from dpen_jax.simulator.classes import OBJECT_KINDS, Kind
from dpen_jax.simulator.geometry import Wander, rotation, smoothstep
from dpen_jax.simulator.light import Light
from dpen_jax.simulator.shapes import POSITION, TAG
from dpen_jax.simulator.street_plan import LAP_M, Thing, plan_street
from dpen_jax.simulator.textures import Texture

SKY_DISTANCE_M = 500.0
_BEHIND_M = 15.0
_FIRST_OBJECT_TAG = max(Kind) + 1


@dataclasses.dataclass(frozen=True)
class StreetView:
    """The quads round the car, nearest first. A quad's tag is its `Kind`, unless it is part of a counted object."""

    shape: np.ndarray
    # The kind and name of the object that has each of the other tags.
    objects: dict[int, tuple[Kind, str]]


class Street:
    """An endless, winding street: one planned lap repeats, with other bends and traffic each time."""

    def __init__(self, rng: np.random.Generator, light: Light) -> None:
        self._speed_m_s = rng.uniform(7, 11)
        self._speed_change = Wander(rng, 1.8, (20, 70))
        self._bend = Wander(rng, rng.uniform(2, 12), (350, 900))
        self._sway = Wander(rng, 0.2, (8, 25))
        self._rocking_deg = Wander(rng, (0.5, 0.3, 0.3), (0.8, 6))
        self._lead_gap = Wander(rng, 0.75, (30, 120))
        lead_car = Thing(props.vehicle(rng, Kind.CAR), rng.normal(0, 0.2), 0)
        things = [lead_car, *plan_street(rng)]
        self._x, self._z, self._range, self._speed, self._crosses = np.array(
            [(t.x_m, t.z_m, t.range_m, t.speed_m_s, t.crosses_m) for t in things]
        ).T
        self._shape = light.shade(np.concatenate([thing.shape for thing in things]))
        self._quad_counts = np.array([len(thing.shape) for thing in things])
        self._first_quads = np.cumsum(self._quad_counts) - self._quad_counts
        self._sky = _sky(light)
        self._index_objects()

    def _index_objects(self) -> None:
        """An object is the part of one thing that has one counted kind: a sign without its pole."""
        kinds = self._shape[:, 0, TAG].astype(int)
        owners = np.repeat(np.arange(len(self._quad_counts)), self._quad_counts)
        counted = np.isin(kinds, OBJECT_KINDS)
        pairs, members = np.unique(np.stack([owners, kinds], axis=1)[counted], axis=0, return_inverse=True)
        self._object_things, self.object_kinds = pairs[:, 0], [Kind(kind) for kind in pairs[:, 1]]
        self._quad_objects = np.full(len(kinds), -1)
        self._quad_objects[counted] = members
        centres = self._shape[counted][..., POSITION].mean(axis=1)
        totals = np.stack([np.bincount(members, column) for column in centres.T], axis=1)
        self._object_centres = totals / np.bincount(members)[:, None]

    def travelled_m(self, time_s: float) -> float:
        return float(self._speed_m_s * time_s + self._speed_change.integral(time_s))

    def object_positions(self, time_s: float) -> np.ndarray:
        """The middle of every object, in the car's axes; the rows match `object_kinds`."""
        return self.to_car(self._places(time_s)[0][self._object_things] + self._object_centres, time_s)

    def to_car(self, points_m: np.ndarray, time_s: float) -> np.ndarray:
        """Points given across, above and along the street from the car, in the car's axes."""
        here, ahead = self.travelled_m(time_s), np.arange(-40.0, 400.0, 2.0)
        bend = self._bend(here + ahead) - self._bend(here) - self._bend.slope(here) * ahead - self._sway(time_s)
        bent = points_m.reshape(-1, 3).astype(float)
        bent[:, 0] += np.interp(bent[:, 2], ahead, bend)
        return (bent @ rotation(*self._rocking_deg(time_s))).reshape(points_m.shape)

    def view(self, time_s: float) -> StreetView:
        places, laps = self._places(time_s)
        near = np.flatnonzero(places[:, 2] < self._range)
        # Drawing the nearest first lets the depth test skip hidden pixels.
        near = near[np.argsort(places[near, 2])]
        counts = self._quad_counts[near]
        quads = np.arange(counts.sum()) + np.repeat(self._first_quads[near] - (np.cumsum(counts) - counts), counts)
        shape = self._shape[quads]
        shape[..., POSITION] = self.to_car(shape[..., POSITION] + np.repeat(places[near], counts, 0)[:, None], time_s)

        counted = np.flatnonzero(self._quad_objects[quads] >= 0)
        present, ranks = np.unique(self._quad_objects[quads[counted]], return_inverse=True)
        shape[counted, :, TAG] = _FIRST_OBJECT_TAG + ranks[:, None]
        objects = {
            _FIRST_OBJECT_TAG + rank: (self.object_kinds[index], f"o{index}_{laps[self._object_things[index]]}")
            for rank, index in enumerate(present.tolist())
        }
        heading_deg = np.degrees(self._bend.slope(self.travelled_m(time_s)))
        sky = shapes.moved(self._sky, 0, rotation(*self._rocking_deg(time_s)).T @ rotation(-heading_deg))
        return StreetView(np.concatenate([shape, sky]), objects)

    def _places(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Where each thing is next met, and how many times it has been met before."""
        laps, ahead = np.divmod(self._z + self._speed * time_s - self.travelled_m(time_s) + _BEHIND_M, LAP_M)
        ahead -= _BEHIND_M
        ahead[0], laps[0] = 6 + 24 * np.exp(self._lead_gap(time_s)), 0
        across = self._x - self._crosses * smoothstep((65 - ahead) / 55)
        return np.stack([across, np.zeros_like(ahead), ahead], axis=1), -laps.astype(int)


def _sky(light: Light) -> np.ndarray:
    outline = [(1, -0.1), (1, 0.25), (0.7, 0.7), (0, 1)]
    paint = shapes.Paint(Kind.SKY, light.haze_colour * 1.3, Texture.CLOUDS)
    dome = shapes.lathe([(r * SKY_DISTANCE_M, y * SKY_DISTANCE_M) for r, y in outline], 12, paint)
    # Clouds lie on a level sheet, so they crowd towards the horizon.
    dome[..., shapes.UV] = dome[..., 0:3:2] / (dome[..., 1:2] + 0.6 * SKY_DISTANCE_M) / 2
    # It is seen from inside.
    return dome[:, ::-1]
