import numpy as np
import pytest

from tests.inference.drives import ZONES, picture
from tests.media.clips import write_clip


@pytest.fixture(scope="session")
def face_video(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("drive") / "face.mp4", [picture(zone) for zone in ZONES])


@pytest.fixture(scope="session")
def road_video(tmp_path_factory):
    """Three seconds at 10 frames a second, so both shorter and slower than the face video."""
    frames = [np.full((180, 320, 3), (40, 20 + 6 * index, 120), np.uint8) for index in range(30)]
    return write_clip(tmp_path_factory.mktemp("drive") / "road.mp4", frames, fps=10)
