"""A short drawn drive, and a way to read tracks back."""

import csv
import functools

import numpy as np

from tests.faces.portraits import draw_face

FPS = 25
SIZE = (320, 240)
POSES = {
    "forward": {},
    "left": {"yaw": -35, "gaze": (-20, 0)},
    "right": {"yaw": 40, "gaze": (25, 0)},
    "lap": {"pitch": -35, "gaze": (0, -25), "openness": 0.6},
    "eyes_closed": {"openness": 0},
}
SCRIPT = [("forward", 14), ("left", 8), ("forward", 10), (None, 6), ("forward", 10), ("right", 8)]
SCRIPT += [("forward", 10), ("lap", 8), ("forward", 10), ("eyes_closed", 8), ("forward", 8)]
ZONES = [zone for zone, frames in SCRIPT for _ in range(frames)]


@functools.cache
def picture(zone):
    """The driver looking at a zone; for None, the empty seat."""
    seat = np.full((SIZE[1], SIZE[0], 3), 90, np.uint8)
    return draw_face(centre=(140, 115), scale=100, onto=seat, **POSES[zone]) if zone else seat


def read_track(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


def zones_of(rows):
    return [row["zone"] or None for row in rows]


def agreement(found, expected=ZONES):
    return np.mean([one == other for one, other in zip(found, expected, strict=True)])
