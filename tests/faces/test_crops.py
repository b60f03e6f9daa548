import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpen_jax.faces.crops import WHOLE_FRAME, covers, cut_views, window_around
from dpen_jax.faces.face import Face


def face_at(x, y, size=100.0):
    """A square of `size` round (x, y), whose eyes are a quarter of that wide."""
    points = np.tile(np.float32([x, y, 0]), (478, 1))
    points[[10, 152], :2] += np.array([[-0.5, -0.5], [0.5, 0.5]]) * size
    points[[33, 133, 362, 263], 0] += np.array([-0.375, -0.125, 0.125, 0.375]) * size
    return Face(points)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(90, 160), st.floats(90, 160), st.floats(40, 120))
def test_eye_crops_span_one_and_a_half_eye_widths(x, y, size):
    # Each pixel's colour is its own position.
    image = np.dstack([*np.meshgrid(np.arange(256), np.arange(256)), np.zeros((256, 256))]).astype(np.uint8)
    views = cut_views(["left_eye", "right_eye"], image, None, face_at(x, y, size), WHOLE_FRAME)
    for name, side in (("right_eye", -1), ("left_eye", 1)):
        crop = views[name].astype(float)
        assert crop[..., :2].mean(axis=(0, 1)) + 0.5 == pytest.approx([x + side * size / 4, y], abs=0.15)
        assert np.ptp(crop[..., 0]) == pytest.approx(1.5 * size / 4, abs=1.5)


def test_the_window_is_the_smallest_round_all_faces_at_any_resolution():
    window = window_around([(face_at(100, 100), (400, 200)), (face_at(500, 200, 200), (800, 400))])
    assert window == (0.125, 0.25, 0.75, 0.75)
    assert covers(window, face_at(260, 100), (400, 200))
    assert not covers(window, face_at(320, 100), (400, 200))
