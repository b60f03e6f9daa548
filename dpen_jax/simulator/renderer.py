"""OpenGL without a display: one shader that draws coloured, textured and tagged triangles."""

import os
from typing import Any, Self

import numpy as np

from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.simulator import shapes

_NEAR_M, _FAR_M = 0.1, 700.0
_VERTEX_SHADER = """
#version 330
uniform mat4 projection;
uniform vec3 haze_colour;
in vec3 position, colour, texture_place;
in float tag;
out vec3 tint;
out vec2 uv;
flat out vec3 haze;
flat out vec2 layer_and_tag;
void main() {
    gl_Position = projection * vec4(position, 1);
    // The sky lies beyond all else, and keeps its own colour.
    float distance = length(position);
    float clearness = distance > 450 ? 1 : exp(-distance / 400);
    tint = colour * clearness;
    haze = haze_colour * (1 - clearness);
    uv = texture_place.xy;
    layer_and_tag = vec2(texture_place.z, tag / 255);
}
"""
_FRAGMENT_SHADER = """
#version 330
uniform sampler2DArray textures;
in vec3 tint;
in vec2 uv;
flat in vec3 haze;
flat in vec2 layer_and_tag;
out vec4 pixel;
void main() {
    pixel = vec4(texture(textures, vec3(uv, layer_and_tag.x)).rgb * tint + haze, layer_and_tag.y);
}
"""


def open_context() -> Any:
    try:
        import moderngl
    except ImportError as error:
        raise missing_extra("Rendering", "simulator") from error
    # Sessions already run side by side, so Mesa's own threads would only add overhead.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    try:
        return moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
    except Exception as error:  # moderngl raises nothing more specific.
        raise UserError(
            f"cannot start OpenGL through EGL ({error}).\n"
            "Rendering needs Linux with Mesa. On Debian or Ubuntu: apt install libegl-dev libgl-dev libgl1-mesa-dri"
        ) from error


class Mesh:
    """Triangles in the renderer's memory. A `solid` is seen only from outside, so its back faces are skipped."""

    def __init__(self, context: Any, program: Any, solid: bool) -> None:
        self._context, self._features = context, context.DEPTH_TEST | (context.CULL_FACE if solid else 0)
        self._vertices, self._indices = context.buffer(reserve=4), context.buffer(reserve=4)
        layout = [(self._vertices, "3f 3f 3f 1f", "position", "colour", "texture_place", "tag")]
        self._array = context.vertex_array(program, layout, self._indices)

    def set(self, vertices: np.ndarray, triangles: np.ndarray | None = None) -> Self:
        """Replaces the mesh. Without `triangles`, every four vertices are a quad."""
        if triangles is None:
            triangles = shapes.triangles(np.arange(vertices.size // shapes.VERTEX_FLOATS))
        for buffer, values in ((self._vertices, vertices), (self._indices, triangles)):
            buffer.orphan(values.nbytes)
            buffer.write(values)
        self._array.vertices = triangles.size
        return self

    def draw(self) -> None:
        self._context.enable_only(self._features)
        self._array.render()


class Renderer:
    """A context manager, since everything made through it is freed together."""

    def __init__(self, textures: np.ndarray, haze_colour: np.ndarray) -> None:
        self.context = context = open_context()
        context.front_face = "cw"
        self._program = context.program(vertex_shader=_VERTEX_SHADER, fragment_shader=_FRAGMENT_SHADER)
        self._program["haze_colour"] = tuple(haze_colour)
        layers, height, width, channels = textures.shape
        self._textures = context.texture_array((width, height, layers), channels, textures)
        self._textures.build_mipmaps()
        # Blending two mipmap levels takes half as long again in software.
        self._textures.filter = context.LINEAR_MIPMAP_NEAREST, context.LINEAR
        self._textures.use()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.context.release()

    def mesh(self, solid: bool = False) -> Mesh:
        return Mesh(self.context, self._program, solid)

    def look(self, position_m: np.ndarray, rotation: np.ndarray, window: np.ndarray) -> None:
        """Aims a pinhole at `window`: left, top, right and bottom on the plane z = 1. The top row is read first."""
        left, top, right, bottom = window
        projection = np.array(
            [
                [2 / (right - left), 0, -(right + left) / (right - left), 0],
                [0, 2 / (bottom - top), -(bottom + top) / (bottom - top), 0],
                [0, 0, (_FAR_M + _NEAR_M) / (_FAR_M - _NEAR_M), -2 * _FAR_M * _NEAR_M / (_FAR_M - _NEAR_M)],
                [0, 0, 1, 0],
            ]
        )
        view = np.eye(4)
        view[:3] = np.column_stack([rotation.T, -rotation.T @ position_m])
        self._program["projection"].write((projection @ view).T.astype(np.float32).tobytes())
