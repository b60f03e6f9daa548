"""The drives that ship in the package."""

import json
from pathlib import Path

import pytest

import dpen_jax
from dpen_jax.core.frames_table import SPLITS, read_frames_table
from dpen_jax.media.frames import read_frames
from dpen_jax.simulator.drive import Drive
from dpen_jax.simulator.settings import PRESETS, Settings, plan_sessions

SAMPLE = Path(dpen_jax.__file__).parent / "sample"


@pytest.fixture(scope="module")
def rows():
    return read_frames_table(SAMPLE / "frames.csv").rows


def test_it_is_small():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*") if path.is_file()) <= 6_000_000


def test_its_splits_share_no_driver(rows):
    assert {row.split for row in rows} == set(SPLITS)
    assert len({(row.subject, row.split) for row in rows}) == len({row.subject for row in rows})


def test_every_session_has_its_last_frames(rows):
    last = {row.session: row for row in rows}.values()
    assert {image.shape for image in read_frames([row.face for row in last])} == {(360, 640, 3)}
    assert {image.shape for image in read_frames([row.scene for row in last])} == {(216, 384, 3)}


def test_its_preset_still_gives_its_labels(rows):
    assert Settings(**json.loads((SAMPLE / "simulation.json").read_text())) == PRESETS["sample"]
    session = plan_sessions(PRESETS["sample"])[-1]
    drive, session_rows = Drive(session), [row for row in rows if row.session == session.name]
    assert session_rows
    for row in session_rows:
        moment = drive.moment(row.scene.time_s)
        assert (moment.pose.zone, moment.point_px) == (row.zone, pytest.approx(row.point_px, abs=0.02))
