"""The pictures agree with the labels."""

import dataclasses

import numpy as np
import pytest

from dpen_jax.faces.tracker import DriverTracker
from dpen_jax.simulator import shapes
from dpen_jax.simulator.camera import Camera, Lens
from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.drive import Drive
from dpen_jax.simulator.driver import NECK_TO_EYES_M
from dpen_jax.simulator.geometry import direction, rotation
from dpen_jax.simulator.renderer import Renderer
from dpen_jax.simulator.settings import choose_settings, plan_sessions
from dpen_jax.simulator.studio import Studio
from dpen_jax.simulator.view import View

pytestmark = pytest.mark.usefixtures("rendering")


@pytest.mark.parametrize("lens", [Lens((1280, 720), 127, 0), Lens((640, 480), 82, 0.85), Lens((1280, 720), 65, 1)])
def test_a_marker_is_drawn_where_the_lens_says(lens):
    camera = Camera(lens, np.array([0.2, 1.1, 0.6]), rotation(7, -4, 3))
    marker = shapes.panel((-0.06, 0.06), (-0.06, 0.06), 5, shapes.Paint(Kind.CAR, (1, 1, 1)))
    with Renderer(np.full((1, 4, 4, 3), 255, np.uint8), np.zeros(3)) as renderer:
        view = View(renderer, lens)
        # The second is on the seam between two panels of the wide lens.
        for angles in np.array([(0, 0), (1 / 6, 0.1), (-0.42, -0.18)]) * lens.field_of_view_deg:
            placed = shapes.moved(marker, camera.position_m, camera.rotation @ rotation(*angles))
            view.draw(camera, [renderer.mesh().set(placed)])
            brightness = view.picture()[..., 0]
            y, x = (np.average(axis + 0.5, weights=brightness) for axis in np.indices(brightness.shape))
            assert (x, y) == pytest.approx(lens.pixel(direction(*angles)), abs=0.6)
            assert view.tags()[int(y / 2), int(x / 2)] == Kind.CAR


@pytest.mark.parametrize("driver", range(3))
def test_the_face_front_end_sees_the_head_eyes_and_lids_move(driver, monkeypatch):
    drive = Drive(plan_sessions(choose_settings(seed=2, drivers=3, sessions=3))[driver])
    ahead = dataclasses.replace(drive.driver.pose(0), head_deg=np.zeros(3), gaze_deg=np.zeros(2), openness=1.0)
    ahead = dataclasses.replace(ahead, eyes_m=ahead.neck_m + NECK_TO_EYES_M, focus_distance_m=30)

    def find(**changes):
        monkeypatch.setattr(drive.driver, "pose", lambda _: dataclasses.replace(ahead, **changes))
        return DriverTracker().track(studio.face(0))

    with Studio(drive) as studio:
        face = find()
        eyes_px = np.mean([face.left_eye_corners_px, face.right_eye_corners_px], axis=(0, 1))
        assert eyes_px == pytest.approx(drive.face_camera.pixel(ahead.eyes_m + np.array([0, 0, 0.01])), abs=8)
        assert find(gaze_deg=np.array([25, 0])).iris_direction_deg[0] > face.iris_direction_deg[0] + 4
        assert find(openness=0.0).eye_openness < 0.6 * face.eye_openness
        turned = np.array([25.0, 0, 0])
        turned_face = find(head_deg=turned, eyes_m=ahead.neck_m + rotation(*turned) @ NECK_TO_EYES_M)
        assert turned_face.head_pose_deg[0] - face.head_pose_deg[0] == pytest.approx(25, abs=9)
