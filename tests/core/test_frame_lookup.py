import numpy as np
import pytest

from dpen_jax.core.frame_lookup import nearest_frames, nearest_time_s


@pytest.mark.parametrize("frames_s", [[2.0], [0.0, 1.0], [0.0, 0.5, 1.0, 4.0]])
def test_the_nearest_frame_is_the_one_a_full_search_finds(frames_s):
    # These times lie before, on, halfway between and after the frames.
    frames_s, times_s = np.array(frames_s), np.arange(-1, 6, 0.125)
    expected = np.abs(times_s[:, None] - frames_s).argmin(axis=1)
    assert nearest_frames(frames_s, times_s).tolist() == expected.tolist()
    assert [nearest_time_s(frames_s, time_s) for time_s in times_s.tolist()] == frames_s[expected].tolist()
