"""Which road users, lights and signs the driver looked at, and which they missed."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from dpen_jax.attention.profiles import ObjectSettings, Settings
from dpen_jax.attention.sessions import Session
from dpen_jax.attention.spans import reaches
from dpen_jax.scenes.objects import SceneObject

VERDICTS = ("looked_at", "possibly", "missed", "unknown")
# An object that is out of view for longer comes back as a new one, unless the boxes name it.
_MAX_HIDDEN_S = 1.1
# A box's corners may lie this many times its size from where they are expected.
_MAX_SHIFT = 2.0
_MAX_STEPS_AHEAD = 3

Sighting = tuple[float, Sequence[SceneObject]]


@dataclasses.dataclass
class Trail:
    """One object's boxes, on the scene's clock."""

    name: str
    label: str
    times_s: list[float] = dataclasses.field(default_factory=list)
    boxes_px: list[tuple[float, float, float, float]] = dataclasses.field(default_factory=list)

    def box_at(self, times_s: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(times_s, self.times_s, side) for side in zip(*self.boxes_px, strict=True)], axis=-1)

    def expected_box(self, time_s: float) -> np.ndarray:
        """Where the box will be if it keeps its last speed."""
        last_px = np.array(self.boxes_px[-1])
        if len(self.times_s) < 2:
            return last_px
        steps = (time_s - self.times_s[-1]) / (self.times_s[-1] - self.times_s[-2])
        return last_px + (last_px - self.boxes_px[-2]) * min(steps, _MAX_STEPS_AHEAD)


@dataclasses.dataclass(frozen=True)
class ObjectVerdict:
    object: str
    label: str
    verdict: str
    # Times are on the scene's clock.
    first_s: float
    last_s: float
    visible_s: float
    gaze_known_s: float
    looked_s: float
    first_look_s: float | None
    closest_px: float | None
    # The moment that shows the verdict best, and the box then.
    example_s: float
    example_box_px: list[float]


def follow_objects(sightings: Iterable[Sighting]) -> list[Trail]:
    """Links boxes over time: by their ids where they have them, otherwise each to the nearest box of its label."""
    named: dict[tuple[str, str], Trail] = {}
    unnamed: list[Trail] = []
    recent: list[Trail] = []
    for time_s, objects in sightings:
        recent = [trail for trail in recent if time_s - trail.times_s[-1] <= _MAX_HIDDEN_S]
        matches = _match(recent, objects, time_s)
        for index, found in enumerate(objects):
            if found.object_id is not None:
                trail = named.setdefault((found.label, found.object_id), Trail(found.object_id, found.label))
            elif index in matches:
                trail = matches[index]
            else:
                trail = Trail(f"#{len(unnamed) + 1}", found.label)
                unnamed.append(trail)
                recent.append(trail)
            trail.times_s.append(time_s)
            trail.boxes_px.append(found.box_px)
    return sorted([*named.values(), *unnamed], key=lambda trail: trail.times_s[0])


def judge_objects(session: Session, trails: Sequence[Trail], settings: Settings) -> list[ObjectVerdict]:
    """A verdict for each object that is in view during the session."""
    rows = np.flatnonzero(~np.isnan(session.scene_time_s))
    rows = rows[np.argsort(session.scene_time_s[rows], kind="stable")]
    times_s = session.scene_time_s[rows]
    steps_s = np.diff(np.unique([time_s for trail in trails for time_s in trail.times_s]))
    step_s = float(np.median(steps_s if len(steps_s) else session.length_s))
    off_road = session.in_zones(lambda zone: settings.zones[zone] != "road")
    in_view = []
    nearest_px = np.full(len(session.time_s), np.nan)
    for trail in trails:
        first, last = np.searchsorted(times_s, [trail.times_s[0] - step_s / 2, trail.times_s[-1] + step_s / 2])
        visible = rows[first:last][_in_view(trail, times_s[first:last], max(_MAX_HIDDEN_S, 1.5 * step_s))]
        if len(visible):
            in_view.append((trail, visible))
            nearest_px[visible] = np.fmin(nearest_px[visible], _distance_px(session, trail, visible))
    return [_judge(session, trail, at, off_road[at], nearest_px[at], settings.objects) for trail, at in in_view]


def _distance_px(session: Session, trail: Trail, rows: np.ndarray) -> np.ndarray:
    """From the point of gaze to the box: 0 inside it, NaN without a point."""
    boxes_px, points_px = (
        trail.box_at(session.scene_time_s[rows]),
        np.stack([session.x_px[rows], session.y_px[rows]], 1),
    )
    return np.hypot(*(points_px - np.clip(points_px, boxes_px[:, :2], boxes_px[:, 2:])).T)


def _match(trails: Sequence[Trail], objects: Sequence[SceneObject], time_s: float) -> dict[int, Trail]:
    if not trails or not objects:
        return {}
    expected = np.array([trail.expected_box(time_s) for trail in trails])
    now = np.array([found.box_px for found in objects])
    sizes_px = [np.maximum(boxes[:, 2:] - boxes[:, :2], 1).max(axis=1) for boxes in (expected, now)]
    shifts = np.abs(expected[:, None] - now).max(axis=2) / np.maximum.outer(*sizes_px)
    matches: dict[int, Trail] = {}
    taken = set()
    for old, new in sorted(np.argwhere(shifts <= _MAX_SHIFT).tolist(), key=lambda pair: shifts[*pair]):
        if old not in taken and new not in matches and trails[old].label == objects[new].label:
            matches[new] = trails[old]
            taken.add(old)
    return matches


def _in_view(trail: Trail, times_s: np.ndarray, max_hidden_s: float) -> np.ndarray:
    padded_s = np.array([trail.times_s[0], *trail.times_s, trail.times_s[-1]])
    after = np.searchsorted(trail.times_s, times_s, side="right")
    return (np.diff(padded_s)[after] <= max_hidden_s) | (times_s == padded_s[after])


def _judge(
    session: Session,
    trail: Trail,
    rows: np.ndarray,
    off_road: np.ndarray,
    nearest_px: np.ndarray,
    settings: ObjectSettings,
) -> ObjectVerdict:
    times_s, length_s = session.scene_time_s[rows], session.length_s[rows]
    boxes_px, distance_px = trail.box_at(times_s), _distance_px(session, trail, rows)
    has_point = ~np.isnan(distance_px)
    touched = distance_px <= np.nan_to_num(session.radius_px[rows], nan=settings.default_radius_px)
    # Distant traffic crowds round the vanishing point, and one look does not take it all in.
    near = touched & (distance_px <= np.fmin(nearest_px, settings.sure_within_px))
    visible_s, known_s = float(length_s.sum()), float(length_s[has_point | off_road].sum())
    # A single sighting may be a false detection, or a stray piece of another object's trail.
    lasting = len(trail.times_s) > 1 and reaches(visible_s, settings.min_visible_s)
    look = _first_look(near, length_s, settings.min_look_s)
    if look is not None:
        verdict = "looked_at"
    elif reaches(length_s[touched].sum(), settings.min_look_s):
        verdict = "possibly"
    elif lasting and reaches(known_s, settings.min_coverage * visible_s):
        verdict = "missed"
    else:
        verdict = "unknown"
    largest = int(np.prod(boxes_px[:, 2:] - boxes_px[:, :2], axis=1).argmax())
    example = int(np.nanargmin(distance_px)) if verdict in ("looked_at", "possibly") else largest
    return ObjectVerdict(
        object=trail.name,
        label=trail.label,
        verdict=verdict,
        first_s=float(times_s[0]),
        last_s=float(times_s[-1]),
        visible_s=visible_s,
        gaze_known_s=known_s,
        looked_s=float(length_s[near].sum()),
        first_look_s=None if look is None else float(times_s[look]),
        closest_px=float(np.nanmin(distance_px)) if has_point.any() else None,
        example_s=float(times_s[example]),
        example_box_px=boxes_px[example].tolist(),
    )


def _first_look(near: np.ndarray, length_s: np.ndarray, min_look_s: float) -> int | None:
    """The row where the gaze first stays long enough. Sweeping past, however often, is not a look."""
    runs = np.flatnonzero(np.diff(near, prepend=False, append=False)).reshape(-1, 2)
    return next((int(start) for start, end in runs if reaches(length_s[start:end].sum(), min_look_s)), None)
