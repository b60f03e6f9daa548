"""Which face is the driver's. People stay in their seats, so where a face is says whose it is."""

import dataclasses
import math
import statistics
from collections.abc import Iterable, Sequence

import numpy as np

from dpen_jax.core.frames_table import FrameSource
from dpen_jax.faces.camera import FaceCamera
from dpen_jax.faces.detector import Detection, detect_everywhere
from dpen_jax.faces.landmarks import fit_detection
from dpen_jax.faces.networks import Window
from dpen_jax.media.frames import read_frames

_SURVEY_PICTURES = 16
# How far from a known place, in face widths, a face may be and still be the same person's.
_REACH = 1.3
# A face of twice or half the size counts as this many face widths away.
_WIDTHS_PER_DOUBLING = 1.6
# A seat seen less often than this share of the most-seen one is a passer-by's.
_MIN_ATTENDANCE = 0.2


@dataclasses.dataclass(frozen=True, slots=True)
class Place:
    """A face's centre and width. All are fractions of the picture's longer side, so any resolution will do."""

    x: float
    y: float
    width: float

    @classmethod
    def of(cls, window: Window, image: np.ndarray) -> "Place":
        scale = max(image.shape[:2])
        return cls(window.x_px / scale, window.y_px / scale, window.side_px / scale)

    def surroundings(self, image: np.ndarray, widths: float) -> Window:
        scale = max(image.shape[:2])
        return Window(self.x * scale, self.y * scale, self.width * widths * scale)

    def distance(self, other: "Place") -> float:
        apart = math.hypot(self.x - other.x, self.y - other.y) / max(self.width, other.width)
        return math.hypot(apart, _WIDTHS_PER_DOUBLING * math.log2(self.width / other.width))


@dataclasses.dataclass(frozen=True)
class Seats:
    """Places where the driver, and anyone else, has been seen."""

    driver: tuple[Place, ...] = ()
    others: tuple[Place, ...] = ()

    @property
    def usual_place(self) -> Place:
        return _middle(self.driver)

    def is_driver(self, place: Place, last_seen: Place | None = None) -> bool:
        known = (*self.driver, last_seen) if last_seen else self.driver
        return _distance(place, known) < min(_REACH, _distance(place, self.others))

    def is_other(self, place: Place) -> bool:
        return _distance(place, self.others) < min(_REACH / 2, _distance(place, self.driver))


def survey_sources(sources: Sequence[FrameSource], camera: FaceCamera) -> Seats:
    """`survey_seats` on an even sample of a drive's pictures."""
    picks = np.unique(np.linspace(0, len(sources) - 1, _SURVEY_PICTURES).round().astype(int))
    pictures = read_frames((sources[pick] for pick in picks), roughly=len(sources) > _SURVEY_PICTURES)
    readable = (camera.unmirrored(picture) for picture in pictures if isinstance(picture, np.ndarray))
    return survey_seats(readable, camera.unmirrored_driver_at)


def survey_seats(images: Iterable[np.ndarray], driver_at: tuple[float, float] | None = None) -> Seats:
    """Finds the seats in pictures from across one drive.

    The driver is the one nearest to `driver_at` (fractions of the width and height), or else the one whose face is
    largest, with some preference for the middle of the picture.
    """
    seats: list[list[Place]] = []
    extent = (1.0, 1.0)
    for image in images:
        extent = (image.shape[1] / max(image.shape[:2]), image.shape[0] / max(image.shape[:2]))
        _seat_faces(seats, [Place.of(face.window, image) for face in _confirmed(image, detect_everywhere(image))])
    if not seats:
        return Seats()
    regulars = [seat for seat in seats if len(seat) >= _MIN_ATTENDANCE * max(map(len, seats))]
    x, y = np.multiply(driver_at or (0.5, 0.5), extent).tolist()

    def prominence(seat: list[Place]) -> float:
        place = _middle(seat)
        offset = math.hypot(place.x - x, place.y - y)
        return -offset if driver_at else place.width * (1 - 0.6 * offset)

    driver = max(seats if driver_at else regulars, key=prominence)
    return Seats(tuple(driver), tuple(place for seat in seats if seat is not driver for place in seat))


def _confirmed(image: np.ndarray, detections: Sequence[Detection]) -> list[Detection]:
    return [detection for detection in detections if fit_detection(image, detection)]


def _seat_faces(seats: list[list[Place]], places: Sequence[Place]) -> None:
    """Adds one picture's faces to the nearest seats. Two faces in one picture are never one person."""
    pairs = sorted((_distance(place, seat), p, s) for p, place in enumerate(places) for s, seat in enumerate(seats))
    taken: dict[int, int] = {}
    for distance, place, seat in pairs:
        if distance < _REACH and place not in taken and seat not in taken.values():
            taken[place] = seat
            seats[seat].append(places[place])
    seats += [[place] for index, place in enumerate(places) if index not in taken]


def _distance(place: Place, known: Iterable[Place]) -> float:
    return min(map(place.distance, known), default=math.inf)


def _middle(places: Sequence[Place]) -> Place:
    return Place(*(statistics.median(getattr(place, name) for place in places) for name in ("x", "y", "width")))
