"""A face's pose, eyes and shape as one vector, for networks that take it beside the pictures."""

import numpy as np

from dpen_jax.faces.face import Face

# Mesh points on the nose, brow, chin, cheeks and mouth corners; then each eye's corners, lids and iris centre.
_HEAD_POINTS = (1, 4, 6, 10, 152, 234, 454, 61, 291, 105, 334, 98, 327, 172, 397, 33, 263)
_EYES = ((33, 133, 159, 145, 468), (362, 263, 386, 374, 473))
GEOMETRY_SIZE = 9 + 3 * len(_HEAD_POINTS) + 6 * len(_EYES)


def geometry_features(face: Face, frame_size: tuple[int, int]) -> np.ndarray:
    """Every value is of the order of one and does not depend on the frame's resolution."""
    head = face.landmarks_px[list(_HEAD_POINTS)]
    centre = head.mean(axis=0)
    radius = np.linalg.norm(head - centre, axis=1).mean()
    parts = [
        np.asarray([*face.head_pose_deg, *face.iris_direction_deg]) / 20,
        [face.eye_openness, *(4 * centre[:2] / frame_size - 2), np.log(10 * radius / frame_size[1])],
        4 * ((head - centre) / radius).ravel(),
    ]
    for eye in _EYES:
        points = face.landmarks_px[list(eye), :2]
        parts.append(16 * ((points[2:] - points[:2].mean(axis=0)) / radius).ravel())
    return np.concatenate(parts, dtype=np.float32)
