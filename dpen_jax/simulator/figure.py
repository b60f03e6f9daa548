"""The driver's body as one mesh, posed and lit for each frame."""

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from dpen_jax.simulator import shapes
from dpen_jax.simulator.drive import Drive
from dpen_jax.simulator.driver import NECK_TO_EYES_M, Pose
from dpen_jax.simulator.geometry import Wander, angles_deg, direction, rotation, smoothstep, unit
from dpen_jax.simulator.head_mesh import load_head_mesh
from dpen_jax.simulator.looks import EYE_SPAN_M, SKIN_SPAN_M, Looks, front_uv
from dpen_jax.simulator.props import muted_colour
from dpen_jax.simulator.shapes import COLOUR, LAYER, POSITION, UV, VERTEX_FLOATS
from dpen_jax.simulator.textures import Texture

_EXPRESSIONS = (
    ("eyeBlinkLeft", "eyeBlinkRight"),
    ("eyeLookDownLeft", "eyeLookDownRight"),
    ("eyeLookUpLeft", "eyeLookUpRight"),
    ("eyeSquintLeft", "eyeSquintRight"),
    ("mouthSmileLeft", "mouthSmileRight"),
    ("browInnerUp",),
    ("jawOpen",),
)
# The eye's pitch at which the lids make the whole of their look-up or look-down movement.
_LID_FOLLOWING_DEG = 22.0
_EYEBALL_RINGS, _EYEBALL_SIDES = 9, 16


class Figure:
    """`vertices(pose, time_s)` and `triangles` make the mesh: the skin, the two eyeballs, then any eyeglasses."""

    def __init__(self, drive: Drive) -> None:
        mesh, rng = load_head_mesh(), drive.rng("figure")
        self._shape = mesh.random_shape(drive.driver_rng("shape"))
        self.looks = Looks.random(drive.driver_rng("looks"), self._shape)
        self._light, self._optical_axes_deg = drive.light, drive.driver.habits.optical_axes_deg
        self._mood = Wander(rng, (0.15, 0.22, 0.2, 0.06), (2, 25))
        self._sunniness = Wander(rng, 0.7, (1.5, 20))
        self._expressions = _single([mesh.expression(*units).ravel() for units in _EXPRESSIONS])
        self._build_skin(muted_colour(rng))
        self._eyeball, eyeball_quads = _eyeball(self._shape.eye_radius_m)
        skin, eye = len(self._skin), len(self._eyeball)
        eyeglasses_quads = np.arange(4 * len(self.looks.eyeglasses)).reshape(-1, 4) + skin + 2 * eye
        self.triangles = shapes.triangles(
            np.concatenate([mesh.quads, eyeball_quads + skin, eyeball_quads + skin + eye, eyeglasses_quads])
        )

    def _build_skin(self, shirt_colour: np.ndarray) -> None:
        mesh, looks = load_head_mesh(), self.looks
        x, y, z = mesh.points_m.T
        self._normals, hollowness = _normals_and_hollowness(self._shape.skin_m, mesh.quads)
        hairline = np.interp(z, (-0.14, -0.1, -0.085, -0.045, -0.02), (-0.07, -0.05, 0.018, 0.022, looks.hairline_m))
        hair = smoothstep((y - hairline) / 0.012 + 0.5)[:, None]
        collar = -0.155 + 0.35 * np.abs(x) - 0.3 * (z + 0.06)
        shirt = smoothstep((np.minimum(collar, -0.125) - y) / 0.006)[:, None]
        colours = looks.skin_colour * (1 - mesh.lips[:, None] * (0.1, 0.33, 0.27))
        colours *= 0.25 + 0.75 * smoothstep((mesh.lash_distance_m[:, None] - 0.0004) / 0.0028)
        colours += hair * (looks.hair_colour - colours) + shirt * (shirt_colour - colours)

        self._skin = np.zeros((len(x), VERTEX_FLOATS), np.float32)
        self._skin[:, POSITION] = self._shape.skin_m + self._normals * (hair * looks.hair_depth_m + shirt * 0.005)
        self._skin[:, COLOUR] = colours * (1 - hollowness * smoothstep((y + 0.12) / 0.06))[:, None]
        self._skin[:, UV] = front_uv(mesh.points_m, SKIN_SPAN_M).clip(0.01, 0.99)
        self._skin[:, LAYER] = np.where(y > -0.135, Texture.SKIN, Texture.PLAIN)
        # The head turns fully, the shoulders not at all, and the neck in between.
        self._turning = _single(smoothstep((y + 0.16 + 0.45 * (z + 0.02)) / 0.05))[:, None]

    def vertices(self, pose: Pose, time_s: float) -> np.ndarray:
        head = rotation(*pose.head_deg)
        sun = self._light.sun_colour * smoothstep(0.5 + self._sunniness(time_s))
        eyeballs = [self._posed_eyeball(pose, head, side, sun) for side in range(2)]
        eyeglasses = shapes.moved(self.looks.eyeglasses, pose.eyes_m, head).reshape(-1, VERTEX_FLOATS)
        return np.concatenate([self._posed_skin(pose, head, time_s, sun), *eyeballs, eyeglasses])

    def _posed_skin(self, pose: Pose, head: np.ndarray, time_s: float, sun: np.ndarray) -> np.ndarray:
        eye_pitch_deg = angles_deg(direction(*pose.gaze_deg) @ head)[1]
        squint, *rest = np.maximum(self._mood(time_s), 0)
        lids = np.maximum([-eye_pitch_deg / _LID_FOLLOWING_DEG, eye_pitch_deg / _LID_FOLLOWING_DEG, squint], 0)
        weights = _single([1 - pose.openness, *lids * pose.openness, *rest])
        skin = self._skin.copy()
        points = skin[:, POSITION] + (weights @ self._expressions).reshape(-1, 3) + _single(NECK_TO_EYES_M)
        change = _single(head.T - np.eye(3))
        skin[:, POSITION] = points + self._turning * (points @ change) + _single(pose.neck_m)
        skin[:, COLOUR] *= self._lighting(self._normals + self._turning * (self._normals @ change), sun)
        return skin

    def _posed_eyeball(self, pose: Pose, head: np.ndarray, side: int, sun: np.ndarray) -> np.ndarray:
        """Each eye aims its visual axis at the point in focus; the pupil shows the optical axis."""
        centre = head @ self._shape.eyes_m[side]
        sight = (pose.focus_distance_m * direction(*pose.gaze_deg) - centre) @ head
        in_head = rotation(*angles_deg(sight)) @ rotation(*self._optical_axes_deg[side])
        normals = self._eyeball[:, POSITION] @ in_head.T / self._shape.eye_radius_m
        under_lid = 1 - 0.45 * smoothstep((normals[:, 1:2] + 0.1) / 0.5) - 0.3 * normals[:, :1] ** 2
        eyeball = shapes.moved(self._eyeball, pose.eyes_m + centre, head @ in_head)
        eyeball[:, COLOUR] = under_lid * self._lighting(normals @ head.T, sun)
        return eyeball

    def _lighting(self, normals: np.ndarray, sun: np.ndarray) -> np.ndarray:
        """Light from all round, from the windscreen, from the side window, and from the sun."""
        sources = _single([direction(10, 25), direction(-80, 10), self._light.towards_sun])
        colours = _single([0.55 * self._light.sky_colour, 0.35 * self._light.sky_colour, 0.8 * sun])
        return np.maximum(normals @ sources.T, 0) @ colours + _single(0.6 * self._light.sky_colour)


def _single(values: ArrayLike) -> np.ndarray:
    """Single precision halves the cost of posing the mesh."""
    return np.asarray(values, np.float32)


def _normals_and_hollowness(points_m: np.ndarray, quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertex normals, and how much light creases lose: how far each vertex lies under its smoothed surroundings."""
    corners = (np.ones(quads.size), (quads.ravel(), np.repeat(np.arange(len(quads)), 4)))
    touching = scipy.sparse.csr_array(corners)
    normals = unit(touching @ shapes.normals(points_m[quads]))
    smoothed, quad_counts = points_m, touching.sum(axis=1)[:, None]
    for _ in range(6):
        smoothed = touching @ smoothed[quads].mean(axis=1) / quad_counts
    depth_m = ((smoothed - points_m) * normals).sum(axis=1)
    return _single(normals), 0.45 * smoothstep(depth_m / 0.004)


def _eyeball(radius_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and quads of the front of a ball that looks along z."""
    polar, turn = np.meshgrid(
        np.linspace(0, 2.1, _EYEBALL_RINGS), np.linspace(0, 2 * np.pi, _EYEBALL_SIDES + 1), indexing="ij"
    )
    points = np.stack([np.sin(polar) * np.cos(turn), np.sin(polar) * np.sin(turn), np.cos(polar)], axis=-1) * radius_m
    vertices = np.zeros((polar.size, VERTEX_FLOATS), np.float32)
    vertices[:, POSITION] = points.reshape(-1, 3)
    vertices[:, UV] = front_uv(vertices[:, POSITION], EYE_SPAN_M)
    vertices[:, LAYER] = Texture.EYE
    grid = np.arange(polar.size).reshape(polar.shape)
    return vertices, np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1).reshape(-1, 4)
