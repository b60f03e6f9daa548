from types import SimpleNamespace

import jax
import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.data.device_cache import DeviceCache
from dpen_jax.data.host_storage import free_bytes
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.media.images import read_image
from dpen_jax.training.experiment import Experiment
from tests.drawn_table import tiny_config


def experiment(table, name="dpen_small", **overrides):
    return Experiment(tiny_config(name, table, **overrides), read_frames_table(table))


def batches(table, steps=range(8), seed=0, **overrides):
    return jax.device_get(list(experiment(table, **overrides).training_batches.shuffled(seed, steps)))


def test_a_batch_depends_on_seed_and_step_alone(drawn_table):
    whole = batches(drawn_table)
    np.testing.assert_equal(batches(drawn_table, range(5, 8)), whole[5:])
    assert not np.array_equal(batches(drawn_table, seed=1)[0]["labels"]["point"], whole[0]["labels"]["point"])
    points = np.concatenate([batch["labels"]["point"][:, 0] for batch in whole])
    assert len(set(points[:27])) == len(set(points[27:54])) == 27
    assert points[:27].tolist() != points[27:54].tolist()


@pytest.mark.parametrize("cache", ["none", "part", "file"])
def test_batches_are_the_same_however_they_are_cached(cache, drawn_table, tmp_path):
    settings = {
        "none": {"data__cache_gib": 0},
        "part": {"data__cache_gib": 4e-5},
        "file": {"data__cache_dir": str(tmp_path)},
    }
    np.testing.assert_equal(batches(drawn_table, **settings[cache]), batches(drawn_table))


def test_a_budget_beyond_the_free_disk_streams_the_rest(drawn_table, tmp_path, monkeypatch):
    from_memory = batches(drawn_table)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=40_000))
    ours = experiment(drawn_table, data__cache_dir=str(tmp_path), data__cache_gib=1)
    assert 0 < sum(array.nbytes for array in ours.training_batches._cache._arrays.values()) <= 40_000
    np.testing.assert_equal(jax.device_get(list(ours.training_batches.shuffled(0, range(8)))), from_memory)


@pytest.mark.parametrize("folder", ["gs://bucket/cache", "file/cache"])
def test_a_cache_folder_that_cannot_serve_is_named(folder, drawn_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"data\.cache_dir"):
        experiment(drawn_table, data__cache_dir=folder)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize("job", [{"MEM_PER_NODE": "8"}, {"MEM_PER_CPU": "2", "CPUS_ON_NODE": "4"}])
def test_a_slurm_job_has_only_its_own_memory(job, monkeypatch):
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert free_bytes("") == 8 * 2**20


@pytest.mark.parametrize(
    ("memory_bytes", "settings", "on_device"),
    [(1e9, {}, True), (1e6, {}, False), (1e9, {"data__cache_gib": 4e-5}, False)],
)
def test_the_device_keeps_the_samples_if_they_all_fit(memory_bytes, settings, on_device, drawn_table, monkeypatch):
    from_host = batches(drawn_table)
    monkeypatch.setattr("dpen_jax.training.step.device_memory_bytes", lambda: memory_bytes)
    ours = experiment(drawn_table, **settings)
    assert isinstance(ours.training_batches._cache, DeviceCache) == on_device
    np.testing.assert_equal(jax.device_get(list(ours.training_batches.shuffled(0, range(8)))), from_host)
    monkeypatch.setattr(ours.records, "sample", None)
    if on_device:
        np.testing.assert_equal(jax.device_get(list(ours.training_batches.shuffled(0, range(8)))), from_host)


@pytest.mark.parametrize("name", ["dpen_small", "dpen_plus_small", "zones_small"])
def test_records_hold_the_crops_that_prediction_cuts(name, drawn_table):
    resolved = experiment(drawn_table, name, model__image_size=64)
    row, faces = resolved.table.rows[11], find_table_faces(resolved.table.rows)
    cut = resolved.records.preprocessing.sample(read_image(row.face.path), read_image(row.scene.path), faces.face(11))
    stored = resolved.records.sample(11)
    assert stored.keys() == cut.keys()
    for view in cut:
        # JPEG's error alone.
        assert np.abs(stored[view].astype(float) - cut[view]).mean() <= (0 if view == "geometry" else 1)


def test_the_commonest_zone_is_subsampled(drawn_table, tmp_path):
    table = tmp_path / "frames.csv"
    text = drawn_table.read_text().replace(",right", ",forward")
    table.write_text(text.replace(",s0/", f",{drawn_table.parent}/s0/").replace(",s1/", f",{drawn_table.parent}/s1/"))
    drawn = batches(table, range(30), name="zones_small")
    zones = np.concatenate([batch["labels"]["zone"] for batch in drawn])
    assert np.bincount(zones).tolist() == [120, 120]
    # All 12 forward rows get their turn, beside the 6 others.
    assert len({face.tobytes() for batch in drawn for face in batch["inputs"]["face"]}) == 18
