"""A drawn face that the real face networks accept, for tests that have no outside data."""

import cv2
import numpy as np

_SHIFT = 4


def draw_face(
    size=(320, 240), centre=None, scale=None, yaw=0.0, pitch=0.0, gaze=(0.0, 0.0), seed=0, openness=1.0, onto=None
):
    """A uint8 RGB picture of `size` (width, height), or a copy of `onto` with one more face.

    `centre` (x, y) and `scale` (the face's width) are in pixels. `yaw`, `pitch` and `gaze` (the eyes' yaw and pitch in
    the head) are degrees to the person's right and up; keep them within 35. `seed` picks the colours.
    """
    rng = np.random.default_rng(seed)
    skin = np.array([222, 176, 148]) * rng.uniform(0.75, 1.05)
    hair = np.array([62, 44, 32]) * rng.uniform(0.6, 1.3)
    backdrop = rng.integers(70, 130, 3)
    image = np.full((size[1], size[0], 3), backdrop, np.uint8) if onto is None else onto.copy()
    height, width = image.shape[:2]
    pen = _Pen(image, centre or (width / 2, height / 2), scale or 0.4 * min(width, height), yaw, pitch)
    _draw_head(pen, skin, hair)
    _draw_shading(pen, skin)
    pen.blur(0.05)
    for side in (-1, 1):
        _draw_eye(pen, side, skin, hair, gaze, openness)
        pen.oval((side * 0.12, 0.36, 1.02), 0.055, 0.03, skin * 0.35)
    pen.oval((0, 0.68, 0.86), 0.33, 0.095, skin * (0.8, 0.55, 0.6))
    pen.oval((0, 0.67, 0.86), 0.34, 0.016, skin * 0.3)
    pen.blur(0.012)
    return image


def eye_centres(size=(320, 240), centre=None, scale=None, yaw=0.0, pitch=0.0):
    """Where `draw_face` puts the person's right and left eye, [2, 2]."""
    pen = _Pen(None, centre or (size[0] / 2, size[1] / 2), scale or 0.4 * min(size), yaw, pitch)
    return np.array([pen.project((side * 0.42, -0.2, 0.75)) for side in (-1, 1)])


class _Pen:
    """Draws in head units: x to the picture's right, y down, z out of the face; the face is 2 wide."""

    def __init__(self, image, centre, width_px, yaw, pitch):
        self.image, self.centre, self.unit = image, np.array(centre), width_px / 2
        a, b = np.radians([yaw, pitch])
        turn = np.array([[np.cos(a), 0, -np.sin(a)], [0, 1, 0], [np.sin(a), 0, np.cos(a)]])
        nod = np.array([[1, 0, 0], [0, np.cos(b), -np.sin(b)], [0, np.sin(b), np.cos(b)]])
        self.rotation = turn @ nod

    def project(self, points):
        return self.centre + self.unit * (np.asarray(points) @ self.rotation.T)[..., :2]

    def outline(self, at, half_width, half_height):
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        return np.add(at, np.stack([half_width * np.cos(angles), half_height * np.sin(angles), 0 * angles], axis=1))

    def fill(self, points, colour, image=None):
        hull = cv2.convexHull(np.round(self.project(points) * 2**_SHIFT).astype(np.int32))
        colour = np.clip(colour, 0, 255).tolist()
        cv2.fillConvexPoly(self.image if image is None else image, hull, colour, cv2.LINE_AA, _SHIFT)

    def oval(self, at, half_width, half_height, colour, image=None):
        self.fill(self.outline(at, half_width, half_height), colour, image)

    def ball(self, at, radii, colour):
        ring = self.outline((0, 0, 0), 1, 1)
        rings = [ring * np.cos(angle) + (0, 0, np.sin(angle)) for angle in np.linspace(-1.3, 1.3, 9)]
        self.fill(np.concatenate(rings) * radii + at, colour)

    def blur(self, radius):
        x0, y0 = np.maximum(self.centre - 1.8 * self.unit, 0).astype(int)
        x1, y1 = np.maximum(self.centre + 1.8 * self.unit, 0).astype(int)
        if (region := self.image[y0:y1, x0:x1]).size:
            region[:] = cv2.GaussianBlur(region, (0, 0), radius * self.unit)


def _draw_head(pen, skin, hair):
    pen.ball((0, 2.5, -0.3), (1.9, 0.9, 0.8), hair * (0.6, 1.0, 2.0))
    pen.ball((0, 1.2, -0.2), (0.58, 0.75, 0.55), skin * 0.68)
    pen.ball((0, -0.45, -0.15), (1.1, 1.15, 1.15), hair)
    for side in (-1, 1):
        pen.ball((side * 1.0, 0.05, 0), (0.11, 0.27, 0.14), skin * 0.8)
    pen.ball((0, 0.05, 0.2), (0.97, 1.22, 0.8), skin * 0.86)
    pen.ball((0, 0.03, 0.42), (0.8, 1.1, 0.55), skin)


def _draw_shading(pen, skin):
    for side in (-1, 1):
        pen.oval((side * 0.4, -0.23, 0.75), 0.3, 0.17, skin * 0.78)
        pen.fill([(side * 0.08, -0.2, 0.85), (side * 0.24, 0.33, 0.88), (0, 0.3, 1.15)], skin * 0.8)
    pen.oval((0, 0.4, 0.98), 0.22, 0.06, skin * 0.62)
    pen.fill([(0, -0.3, 0.92), (-0.09, 0.25, 1.15), (0.09, 0.25, 1.15)], skin * 1.08)
    pen.oval((0, 0.86, 0.8), 0.2, 0.04, skin * 0.75)


def _draw_eye(pen, side, skin, hair, gaze, openness):
    at = np.array([side * 0.42, -0.2, 0.75])
    pen.oval(at + np.array([side * 0.02, -0.25, 0.08]), 0.26, 0.045, hair)
    pen.oval(at - np.array([0, 0.012, 0]), 0.205, 0.085 * openness + 0.018, skin * 0.25)
    if openness < 0.1:
        return
    eyeball, mask = pen.image.copy(), np.zeros_like(pen.image)
    pen.oval(at, 0.19, 0.08 * openness, (255, 255, 255), mask)
    pen.oval(at, 0.3, 0.2, (228, 222, 216), eyeball)
    yaw, pitch = np.radians(gaze)
    iris = at + 0.16 * np.array([-np.sin(yaw), -np.sin(pitch), np.cos(yaw) * np.cos(pitch) - 0.7])
    pen.oval(iris, 0.085, 0.085, (78, 52, 36), eyeball)
    pen.oval(iris, 0.038, 0.038, (8, 8, 8), eyeball)
    np.copyto(pen.image, eyeball, where=mask > 127)
