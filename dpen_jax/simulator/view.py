"""Pictures through a curved lens, from a renderer that knows only pinholes.

One pinhole picture of a 127-degree view would be mostly edge. So the view is cut into upright panels, each drawn by
its own pinhole into one canvas, and a fixed map takes every output pixel from its panel.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from dpen_jax.simulator.camera import Camera, Lens
from dpen_jax.simulator.geometry import rotation
from dpen_jax.simulator.renderer import Mesh, Renderer

_WIDEST_PANEL_DEG = 85
_MARGIN_PX = 2
# Panels are finer than the picture away from their middles, so they can be a little coarser there.
_CURVED_LENS_DENSITY = 0.85
# Smaller pictures are drawn larger and shrunk, up to this factor, to smooth their edges.
_SMOOTH_WIDTH_PX, _MOST_OVERSAMPLING = 1280, 3
_DETAIL_OVERSAMPLING = 2


@dataclasses.dataclass(frozen=True)
class _Panel:
    rotation: np.ndarray
    # Left, top, right and bottom on the panel's plane z = 1.
    window: np.ndarray
    viewport: tuple[int, int, int, int]


@dataclasses.dataclass(frozen=True)
class _Layout:
    panels: list[_Panel]
    canvas_size_px: tuple[int, int]
    focal_px: float
    # For each pixel of the picture, its x and y on the canvas: [2, height, width].
    places_px: np.ndarray


@functools.lru_cache(maxsize=3)
def _lay_out(lens: Lens) -> _Layout:
    rays = lens.rays()
    count = 1 if lens.field_of_view_deg <= _WIDEST_PANEL_DEG else 3
    focal_px = lens.focal_px * (1 if lens.straightness == 1 else _CURVED_LENS_DENSITY)
    places = np.empty((2, *rays.shape[:2]), np.float32)
    panels, canvas_width, canvas_height = [], 0, 0
    for columns in np.array_split(np.arange(rays.shape[1]), count):
        strip = slice(columns[0], columns[-1] + 1)
        turn = rotation(lens.field_of_view_deg * ((columns.mean() + 0.5) / rays.shape[1] - 0.5))
        local = rays[:, strip] @ turn.astype(np.float32)
        x, y = local[..., 0] / local[..., 2] * focal_px, -local[..., 1] / local[..., 2] * focal_px
        left, top = math.floor(x.min()) - _MARGIN_PX, math.floor(y.min()) - _MARGIN_PX
        right, bottom = math.ceil(x.max()) + _MARGIN_PX, math.ceil(y.max()) + _MARGIN_PX
        places[0, :, strip], places[1, :, strip] = x - left - 0.5 + canvas_width, y - top - 0.5
        window = np.array([left, -top, right, -bottom]) / focal_px
        panels.append(_Panel(turn, window, (canvas_width, 0, right - left, bottom - top)))
        canvas_width, canvas_height = canvas_width + right - left, max(canvas_height, bottom - top)
    return _Layout(panels, (canvas_width, canvas_height), focal_px, places)


class View:
    """Call `draw`, then read the `picture` and its `tags`."""

    def __init__(self, renderer: Renderer, lens: Lens) -> None:
        self._renderer, self._size_px = renderer, lens.size_px
        self._is_pinhole = lens.straightness == 1
        width, height = lens.size_px
        scale = max(1, min(_SMOOTH_WIDTH_PX // width, _MOST_OVERSAMPLING))
        self._layout = _lay_out(dataclasses.replace(lens, size_px=(width * scale, height * scale)))
        self._target = renderer.context.simple_framebuffer(self._layout.canvas_size_px)
        self._canvas = np.empty((*self._layout.canvas_size_px[::-1], 4), np.uint8)
        x, y = np.rint(self._layout.places_px[:, scale :: 2 * scale, scale :: 2 * scale]).astype(int)
        self._tag_places = np.ravel_multi_index((y, x, 3), self._canvas.shape)
        self._backdrop: Any = None
        self._detail_target: Any = None

    def keep_as_backdrop(self) -> None:
        """Later drawings start from the last one. It saves drawing a cabin that is fixed to the camera."""
        self._backdrop = self._renderer.context.simple_framebuffer(self._layout.canvas_size_px)
        self._renderer.context.copy_framebuffer(self._backdrop, self._target)

    def draw(self, camera: Camera, meshes: Sequence[Mesh]) -> None:
        self._target.use()
        if self._backdrop:
            self._renderer.context.copy_framebuffer(self._target, self._backdrop)
        else:
            self._target.clear()
        for panel in self._layout.panels:
            self._target.viewport = panel.viewport
            self._renderer.look(camera.position_m, camera.rotation @ panel.rotation, panel.window)
            for mesh in meshes:
                mesh.draw()
        self._target.read_into(self._canvas, components=4)

    def refine(self, camera: Camera, meshes: Sequence[Mesh], centre_m: np.ndarray, size: tuple[float, float]) -> None:
        """Draws a patch again with smooth edges. `size` is its width and height over its distance."""
        (panel,), focal_px = self._layout.panels, self._layout.focal_px
        size_px = np.rint(np.multiply(size, focal_px)).astype(int)
        fine_size = tuple((size_px * _DETAIL_OVERSAMPLING).tolist())
        self._detail_target = self._detail_target or self._renderer.context.simple_framebuffer(fine_size)
        ray = (centre_m - camera.position_m) @ camera.rotation
        corner_px = np.rint((ray[:2] / ray[2] - panel.window[:2]) * (focal_px, -focal_px) - size_px / 2).astype(int)
        corner_px = corner_px.clip(0, self._layout.canvas_size_px - size_px)
        window = panel.window[:2] + np.array([corner_px, corner_px + size_px]) / (focal_px, -focal_px)
        self._detail_target.use()
        self._detail_target.clear()
        self._renderer.look(camera.position_m, camera.rotation, window.ravel())
        for mesh in meshes:
            mesh.draw()
        fine = np.frombuffer(self._detail_target.read(components=4), np.uint8).reshape(*fine_size[::-1], 4)
        (left, top), (width, height) = corner_px, size_px
        self._canvas[top : top + height, left : left + width] = _shrunk(fine, (width, height))

    def picture(self) -> np.ndarray:
        bent: np.ndarray
        if self._is_pinhole:
            bent = self._canvas[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
        else:
            bent = cv2.remap(self._canvas, self._layout.places_px[0], self._layout.places_px[1], cv2.INTER_LINEAR)
        return cv2.cvtColor(_shrunk(bent, self._size_px), cv2.COLOR_RGBA2RGB)

    def tags(self) -> np.ndarray:
        """The tag of the surface at each pixel, at half the picture's width and height."""
        return self._canvas.ravel().take(self._tag_places)


def _shrunk(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    return image if image.shape[1] == size_px[0] else cv2.resize(image, size_px, interpolation=cv2.INTER_AREA)
