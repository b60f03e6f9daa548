"""Measures taken from every row, blinks included: percent road centre and PERCLOS."""

import dataclasses

import numpy as np

from dpen_jax.attention.profiles import Settings
from dpen_jax.attention.sessions import UNKNOWN, Session
from dpen_jax.attention.spans import TOLERANCE_S

_MODE_BIN_DEG = 2.0
_MODE_REACH_DEG = 4.0
_MODE_CANDIDATES = 100
_MODE_STEPS = 3
_MODE_ROWS = 50_000
_OPEN_QUANTILE = 0.75
_ROUNDING = 1e-9


@dataclasses.dataclass(frozen=True)
class RoadCenter:
    yaw_deg: float
    pitch_deg: float
    inside_s: float
    known_s: float


@dataclasses.dataclass(frozen=True)
class Closure:
    closed_s: float
    known_s: float
    # PERCLOS of the window that ends at each time; NaN where too little of it is known.
    window_end_s: np.ndarray
    window_share: np.ndarray


def road_center(session: Session, settings: Settings) -> RoadCenter | None:
    """The session's modal gaze direction and the time spent near it; None without angles."""
    closed = session.in_zones(settings.glances.closed_zones.__contains__)
    known = ~np.isnan(session.yaw_deg + session.pitch_deg) & ~closed & (session.length_s > 0)
    if not known.any():
        return None
    angles_deg, length_s = np.stack([session.yaw_deg[known], session.pitch_deg[known]]), session.length_s[known]
    # One long stare at the dials can be denser than gaze that roams over the road.
    on_road = session.in_zones(lambda zone: settings.zones[zone] == "road")[known]
    rows = np.flatnonzero(on_road) if on_road.any() else np.arange(len(length_s))
    rows = rows[:: -(-len(rows) // _MODE_ROWS)]
    mode_deg = _mode(angles_deg[:, rows], length_s[rows])
    inside = _angle_between_deg(angles_deg, mode_deg) <= settings.road_center.radius_deg + _ROUNDING
    return RoadCenter(float(mode_deg[0]), float(mode_deg[1]), float(length_s[inside].sum()), float(length_s.sum()))


def eye_closure(session: Session, settings: Settings) -> Closure | None:
    """None if the track has neither eye_openness nor a closed zone, since its tracker may not see closures."""
    closed, measured = session.in_zones(settings.glances.closed_zones.__contains__), ~np.isnan(session.eye_openness)
    if measured.any():
        known, closed = measured | closed, closed | _barely_open(session, closed, settings)
    elif closed.any():
        known = session.zone != UNKNOWN
    else:
        return None
    window_s = settings.perclos.window_s
    ends_s = session.end_s[session.end_s >= session.time_s[0] + window_s - TOLERANCE_S]
    closed_s, known_s = (_time_in_windows(session, rows, ends_s, window_s) for rows in (closed, known))
    enough = known_s >= max(settings.perclos.min_coverage * window_s - TOLERANCE_S, TOLERANCE_S)
    share = np.divide(closed_s, known_s, out=np.full(len(ends_s), np.nan), where=enough)
    return Closure(float(session.length_s[closed].sum()), float(session.length_s[known].sum()), ends_s, share)


def _barely_open(session: Session, closed: np.ndarray, settings: Settings) -> np.ndarray:
    open_rows = ~np.isnan(session.eye_openness) & ~closed
    if not open_rows.any():
        return open_rows
    # Trackers differ in their unit, and people in how wide their eyes open.
    wide_open = np.quantile(session.eye_openness[open_rows], _OPEN_QUANTILE)
    narrow = session.eye_openness <= settings.perclos.max_openness * wide_open + _ROUNDING
    # The lids also drop with a look down. A tracker that has a closed zone has told the two apart.
    looking_elsewhere = session.in_zones(lambda zone: settings.zones[zone] != "road")
    return narrow & ~looking_elsewhere if closed.any() else narrow


def _time_in_windows(session: Session, rows: np.ndarray, ends_s: np.ndarray, window_s: float) -> np.ndarray:
    total_s = np.cumsum(session.length_s * rows)
    knots_s = np.stack([session.time_s, session.end_s], axis=1).ravel()
    totals_s = np.stack([np.append(0.0, total_s[:-1]), total_s], axis=1).ravel()
    return np.interp(ends_s, knots_s, totals_s) - np.interp(ends_s - window_s, knots_s, totals_s)


def _mode(angles_deg: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The bin with the fullest surroundings, then a few steps of mean shift to get off the bins' grid."""
    bins = np.round(angles_deg / _MODE_BIN_DEG)
    places, first, bin_of_row = np.unique(bins[0] + 1j * bins[1], return_index=True, return_inverse=True)
    totals = np.bincount(bin_of_row, weights)
    fullest = np.argsort(-totals, kind="stable")[:_MODE_CANDIDATES]
    surroundings = np.abs(places[fullest, None] - places) * _MODE_BIN_DEG <= _MODE_REACH_DEG
    mode_deg = angles_deg[:, first[fullest[(surroundings @ totals).argmax()]]]
    for _ in range(_MODE_STEPS):
        near = np.hypot(*(angles_deg - mode_deg[:, None])) <= _MODE_REACH_DEG
        mode_deg = np.average(angles_deg[:, near], axis=1, weights=weights[near])
    return mode_deg


def _angle_between_deg(angles_deg: np.ndarray, direction_deg: np.ndarray) -> np.ndarray:
    (yaw, pitch), (center_yaw, center_pitch) = np.radians(angles_deg), np.radians(direction_deg)
    cosine = np.sin(pitch) * np.sin(center_pitch) + np.cos(pitch) * np.cos(center_pitch) * np.cos(yaw - center_yaw)
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))
