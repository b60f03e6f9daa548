"""The whole way on a rendered drive, scored against the simulator's truth."""

import json

import numpy as np
import pytest

from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.media.recording import Recording
from dpen_jax.simulator.run import simulate
from dpen_jax.simulator.settings import choose_settings
from dpen_jax.sources.build import prepare
from tests.simulator.conftest import rendering  # noqa: F401

SCENE_WIDTH_PX = 512
GLASSES_FRAME_MS = 1000 / 24

pytestmark = pytest.mark.usefixtures("rendering")


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    sizes = {"scene_width_px": SCENE_WIDTH_PX, "face_width_px": 512}
    settings = choose_settings(raw=True, seed=5, drivers=1, duration_s=12, fps=15, masks=False, **sizes)
    return simulate(tmp_path_factory.mktemp("study") / "drive", settings).parent


def report(drive, out, every):
    truth = {"checked": drive / "frames.csv", "checked_times": drive / "clocks.csv"}
    prepare("recordings", drive / "recordings.csv", out, every=every, **truth)
    return json.loads((out / "report.json").read_text())


def test_clocks_and_points_are_recovered_and_marked_as_simulated(drive, tmp_path, capsys):
    scores = report(drive, tmp_path, every=1)
    assert scores["checked_times"]["face"]["max_error_ms"] < 5
    assert scores["checked_times"]["glasses"]["max_error_ms"] < GLASSES_FRAME_MS
    points, to_720p = scores["checked_points"], 1280 / SCENE_WIDTH_PX
    assert points["median_error_px"] * to_720p < 4.6
    assert points["mean_error_px"] * to_720p < 12.5
    assert points["kept_fraction"] > 0.9
    assert points["wrongly_labelled"] < 0.05 * points["kept"]
    assert read_frames_table(tmp_path / "frames.csv").is_simulated
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "from simulated drives" in text


def test_glasses_without_sound_are_aligned_by_picture(drive, tmp_path, monkeypatch):
    sound = Recording.sound
    monkeypatch.setattr(
        Recording, "sound", lambda self: np.zeros(0) if self.name.endswith("glasses.mp4") else sound(self)
    )
    scores = report(drive, tmp_path, every=15)
    assert [session["glasses"]["method"] for session in scores["sessions"].values()] == ["picture"]
    assert scores["checked_times"]["glasses"]["max_error_ms"] < GLASSES_FRAME_MS
