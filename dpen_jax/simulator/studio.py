"""The three cameras' pictures of a drive."""

from typing import Self

import numpy as np

from dpen_jax.simulator import shapes
from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.drive import Drive, Moment
from dpen_jax.simulator.figure import Figure
from dpen_jax.simulator.renderer import Renderer
from dpen_jax.simulator.sensor import Sensor
from dpen_jax.simulator.textures import Texture, draw_textures
from dpen_jax.simulator.view import View

# The width and height round the eyes that is drawn with smooth edges.
_EYES_PATCH_M = np.array([0.15, 0.06])


class Studio:
    """A context manager that holds one session's renderer."""

    def __init__(self, drive: Drive) -> None:
        self._drive, self._figure = drive, Figure(drive)
        textures = draw_textures(drive.rng("textures"))
        textures[[Texture.SKIN, Texture.EYE]] = self._figure.looks.skin_texture, self._figure.looks.eye_texture
        self._renderer = renderer = Renderer(textures, drive.light.haze_colour)
        self._cabin = renderer.mesh().set(drive.cabin.shape)
        self._street, self._driver = renderer.mesh(solid=True), renderer.mesh(solid=True)
        # Exposed for the driver, the face camera sees only glare through the windows.
        glare = shapes.Paint(Kind.SKY, drive.light.haze_colour * 1.4)
        self._glare = renderer.mesh().set(shapes.box((-3, -1, -3), (3, 3, 3), glare))

        lenses = {"face": drive.face_camera.lens, "scene": drive.scene_camera.lens}
        lenses |= {"glasses": drive.glasses_lens} if drive.session.settings.raw else {}
        gains = {"face": (0.7, 1.2), "scene": (0.75, 1.2), "glasses": (1.25, 1.7)}
        self._views = {name: View(renderer, lens) for name, lens in lenses.items()}
        self.sensors = {
            name: Sensor(drive.rng(f"{name} sensor"), lens.size_px, gains[name]) for name, lens in lenses.items()
        }
        self._views["face"].draw(drive.face_camera, [self._cabin, self._glare])
        self._views["face"].keep_as_backdrop()
        self._views["scene"].draw(drive.scene_camera, [self._cabin])
        self._views["scene"].keep_as_backdrop()
        self._eyes_patch = _EYES_PATCH_M / np.linalg.norm(drive.driver.pose(0).eyes_m - drive.face_camera.position_m)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._renderer.__exit__(*exception)

    def face(self, time_s: float) -> np.ndarray:
        view, camera, pose = self._views["face"], self._drive.face_camera, self._drive.driver.pose(time_s)
        self._driver.set(self._figure.vertices(pose, time_s), self._figure.triangles)
        view.draw(camera, [self._driver])
        view.refine(camera, [self._driver, self._cabin, self._glare], pose.eyes_m, tuple(self._eyes_patch))
        return self.sensors["face"].expose(view.picture(), time_s)

    def scene(self, moment: Moment, time_s: float) -> np.ndarray:
        self._views["scene"].draw(self._drive.scene_camera, [self._street.set(moment.street.shape)])
        return self.sensors["scene"].expose(self._views["scene"].picture(), time_s)

    def scene_tags(self) -> np.ndarray:
        """The tags of the last scene picture, at half its size."""
        return self._views["scene"].tags()

    def glasses(self, moment: Moment, time_s: float) -> np.ndarray:
        view = self._views["glasses"]
        view.draw(self._drive.glasses_camera(moment.pose), [self._cabin, self._street.set(moment.street.shape)])
        return self.sensors["glasses"].expose(view.picture(), time_s)
