"""One session's world and its exact labels. Nothing here needs the renderer."""

import dataclasses
import zlib

import numpy as np

from dpen_jax.simulator import shapes
from dpen_jax.simulator.cabin import NOMINAL_EYES_M, Cabin
from dpen_jax.simulator.camera import Camera, Lens
from dpen_jax.simulator.driver import Driver, Habits, Pose
from dpen_jax.simulator.gaze_script import script_gaze
from dpen_jax.simulator.geometry import angles_deg, rotation
from dpen_jax.simulator.light import Light
from dpen_jax.simulator.settings import Session
from dpen_jax.simulator.street import SKY_DISTANCE_M, Street, StreetView

# The DPEN paper's figures imply 127 degrees over the width, with the same pixels to a degree throughout.
SCENE_FIELD_OF_VIEW_DEG = 127.0
_GLASSES_FROM_EYES_M = np.array([0, 0.018, 0.03])


@dataclasses.dataclass(frozen=True)
class Moment:
    pose: Pose
    street: StreetView
    # The first surface on the line of sight, and its object's name if it has one.
    seen_m: np.ndarray
    seen_object: str | None
    # The point of gaze in the scene picture, if the driver is looking at the street through the windscreen.
    point_px: tuple[float, float] | None


class Drive:
    def __init__(self, session: Session) -> None:
        self.session = session
        settings = session.settings
        self.light = Light.random(self.rng("light"))
        self.cabin = Cabin(self.rng("cabin"), self.light)
        self.street = Street(self.rng("street"), self.light)
        habits = Habits.random(self.driver_rng("habits"))
        seat_m = habits.take_seat(self.rng("seat"))
        script = script_gaze(self.rng("gaze"), self.street, self.cabin, seat_m, settings.glances_per_minute)
        self.driver = Driver(self.rng("posture"), habits, seat_m, script)
        self.scene_camera = _mount_scene_camera(self.rng("scene camera"), settings.scene_width_px)
        self.face_camera = _mount_face_camera(self.rng("face camera"), settings.face_width_px)
        self.glasses_lens = Lens(_size_px(settings.scene_width_px, 3 / 4), 82, straightness=0.85)
        self._glasses_tilt = rotation(*self.rng("glasses").normal((0, -7, 0), 2))

    def rng(self, purpose: str) -> np.random.Generator:
        """This session's random numbers for one purpose; no purpose disturbs another."""
        return self.driver_rng(f"{purpose} {self.session.visit}")

    def driver_rng(self, purpose: str) -> np.random.Generator:
        """Random numbers that all of this driver's sessions share."""
        return np.random.default_rng([self.session.settings.seed, self.session.driver, zlib.crc32(purpose.encode())])

    def moment(self, time_s: float) -> Moment:
        pose, street = self.driver.pose(time_s), self.street.view(time_s)
        axes = rotation(*pose.gaze_deg)
        blocked = shapes.cast_ray(self.cabin.shape, pose.eyes_m, axes)
        distance_m, quad = blocked or shapes.cast_ray(street.shape, pose.eyes_m, axes) or (SKY_DISTANCE_M, -1)
        seen_m = pose.eyes_m + distance_m * axes[:, 2]
        if blocked or pose.zone != "forward" or not pose.pupils_visible:
            return Moment(pose, street, seen_m, None, None)
        _, name = street.objects.get(int(street.shape[quad, 0, shapes.TAG]), (None, None))
        return Moment(pose, street, seen_m, name, self.scene_camera.pixel(seen_m))

    def glasses_camera(self, pose: Pose) -> Camera:
        head = rotation(*pose.head_deg)
        return Camera(self.glasses_lens, pose.eyes_m + head @ _GLASSES_FROM_EYES_M, head @ self._glasses_tilt)


def _size_px(width_px: int, aspect: float) -> tuple[int, int]:
    """Even sizes, which H.264 needs."""
    return width_px // 2 * 2, round(width_px * aspect / 2) * 2


def _mount_scene_camera(rng: np.random.Generator, width_px: int) -> Camera:
    """On an arm above the dashboard, aimed by eye."""
    lens = Lens(_size_px(width_px, 9 / 16), SCENE_FIELD_OF_VIEW_DEG, straightness=0)
    position_m = rng.uniform((-0.1, 1.11, 0.54), (0.25, 1.2, 0.7))
    return Camera(lens, position_m, rotation(*rng.normal((0, 5, 0), (5.5, 4.5, 2))))


def _mount_face_camera(rng: np.random.Generator, width_px: int) -> Camera:
    """On an arm from the windscreen, between the wheel and the mirror, aimed roughly at the driver."""
    lens = Lens(_size_px(width_px, 9 / 16), rng.uniform(60, 72), straightness=1)
    position_m = rng.uniform((-0.3, 1.09, 0.56), (-0.05, 1.25, 0.7))
    yaw, pitch = angles_deg(NOMINAL_EYES_M - (0, 0.03, 0) - position_m)
    return Camera(lens, position_m, rotation(*rng.uniform(-1, 1, 3) * (8, 5, 5) + (yaw, pitch, 0)))
