import json
import shutil

import numpy as np
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.models.bundle import Bundle


def test_a_prediction_does_not_depend_on_its_batch(gaze_run):
    bundle, random = Bundle.load(gaze_run), np.random.default_rng(0)
    blank = bundle.preprocessing.blank_sample()
    samples = [{name: random.integers(0, 256, x.shape, np.uint8) for name, x in blank.items()} for _ in range(11)]
    together = bundle.predict(samples)["point"]
    np.testing.assert_allclose(together, [bundle.predict([sample])["point"][0] for sample in samples], atol=1e-5)
    assert together.std(axis=0).max() > 1e-4
    assert bundle.predict([])["point"].shape == (0, 2)


def test_damage_and_later_formats_are_named(gaze_run, tmp_path):
    with pytest.raises(UserError, match="not a bundle"):
        Bundle.load(tmp_path)
    folder = shutil.copytree(gaze_run / "bundle", tmp_path / "bundle")
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    with pytest.raises(UserError, match="is damaged"):
        Bundle.load(folder)
    (folder / "bundle.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format version 99"):
        Bundle.load(folder)
