import json
import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.exporting.run import export, random_inputs
from dpen_jax.inference.table import predict_table
from dpen_jax.media.images import read_image
from tests.evaluation.random_bundles import TINY, random_bundle

MANUAL = Path(__file__).parents[2] / "docs/export.md"
ZONES = ("forward", "left", "right", "rearview", "speedometer", "center_stack", "eyes_closed")
FULL_SIZE = {
    "dpen": {},
    "dpen_plus": {"model.image_size": 128, "model.eye_size": 64, "model.blocks": (2, 2, 2), "model.hidden": 256},
    "alexnet": {},
    # Its dense layers are AlexNet's, and copying their 480 MB would take most of the time.
    "vgg16": {"model.hidden": 64},
    "resnet18": {},
    "resnet50": {},
    "squeezenet": {},
}


def save_bundle(folder, overrides):
    bundle = random_bundle(overrides, () if "dpen" in overrides.get("model.network", "dpen") else ZONES)
    bundle.save(folder / "bundle")
    return bundle


def run_onnx(path, batch):
    session = pytest.importorskip("onnxruntime", reason='needs the "onnx" extra').InferenceSession(path)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, batch), strict=True))


def run_stablehlo(path, batch):
    return jax.export.deserialize(bytearray(path.read_bytes())).call(batch)


def assert_parity(folder, overrides, formats=("onnx", "stablehlo"), batch_size=None):
    """Against `Bundle.predict`, which runs the rewritten layers that export does not."""
    bundle = save_bundle(folder, overrides)
    expected = None
    for name in formats:
        if name == "onnx":
            pytest.importorskip("onnx", reason='needs the "onnx" extra')
        batch = random_inputs(export(folder, name, folder / name, batch_size=batch_size)["inputs"], 2)
        # Noise averages out to one answer. Two samples must differ for the test to see them mixed up.
        for array in batch.values():
            array[1, : array.shape[1] // 2] = 0
        samples = [{key: array[at] for key, array in batch.items()} for at in range(2)]
        if expected is None:
            singly = [bundle.predict([sample], activation_maps=True) for sample in samples]
            expected = jax.tree.map(lambda *rows: np.concatenate(rows), *singly)
        outputs = {"onnx": run_onnx, "stablehlo": run_stablehlo}[name](folder / name, batch)
        (folder / name).unlink()
        assert outputs.keys() == expected.keys()
        for key, values in expected.items():
            # Random networks barely respond to their input, so the yardstick is that response, not the output's size.
            assert np.abs(outputs[key] - values).max() < 0.01 * np.abs(values[0] - values[1]).max(), (name, key)


@pytest.mark.full_size
@pytest.mark.parametrize("network", FULL_SIZE)
def test_full_size_networks_give_the_same_outputs(network, tmp_path):
    assert_parity(tmp_path, {"model.network": network, **FULL_SIZE[network]})
    (tmp_path / "bundle/weights.safetensors").unlink()


@pytest.mark.parametrize(
    ("overrides", "batch_size"),
    [({}, None), ({"model.network": "dpen_plus"}, None), ({"model.use_calibration": False}, 2)],
)
def test_small_networks_give_the_same_outputs(overrides, batch_size, tmp_path):
    assert_parity(tmp_path, TINY | overrides, batch_size=batch_size)


def test_the_command_writes_a_valid_file_that_says_how_to_feed_it(command, tmp_path):
    onnx = pytest.importorskip("onnx", reason='needs the "onnx" extra')
    save_bundle(tmp_path, TINY | {"model.network": "resnet18"})
    result = command("dpen_jax.export", "--model", tmp_path, "--format", "onnx", "--out", tmp_path / "model.onnx")
    assert "upper_face: uint8 [batch, 32, 32, 3]" in result.stdout
    model = onnx.load(tmp_path / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {entry.key: json.loads(entry.value) for entry in model.metadata_props}["zones"] == list(ZONES)


def test_the_manuals_code_gives_the_point_that_predict_gives(drawn_table, gaze_run, monkeypatch, tmp_path):
    pytest.importorskip("onnx", reason='needs the "onnx" extra')
    row, names = read_frames_table(drawn_table).rows[0], {}
    monkeypatch.chdir(tmp_path)
    Image.fromarray(read_image(row.face.path)).save("face.png")
    Image.fromarray(read_image(row.scene.path)).save("scene.png")
    for name in ("onnx", "stablehlo"):
        export(gaze_run, name, f"model.{name}")
    for code in re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL):
        exec(code, names)
    (prediction,) = predict_table([row], [gaze_run])
    assert (names["x_px"], names["y_px"]) == pytest.approx(prediction.point_px, abs=0.01)
    np.testing.assert_allclose(names["outputs"]["point"], names["point"], atol=1e-5)


def test_a_wrong_translation_leaves_no_file(monkeypatch, tmp_path):
    pytest.importorskip("onnx", reason='needs the "onnx" extra')
    from dpen_jax.exporting import onnx_rules

    save_bundle(tmp_path, TINY | {"model.network": "resnet18"})
    monkeypatch.setitem(onnx_rules._LAYOUT_AWARE, "sub", onnx_rules._LAYOUT_AWARE["add"])
    with pytest.raises(UserError, match="differs from JAX's"):
        export(tmp_path, "onnx", tmp_path / "model.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


def test_nothing_is_replaced_by_accident(monkeypatch, tmp_path):
    save_bundle(tmp_path, TINY)
    (tmp_path / "taken").write_text("mine")
    for out, overwrite, message in [
        ("taken", False, "already exists"),
        ("bundle/weights.safetensors", True, "also an input"),
        ("bundle", True, "is a folder"),
    ]:
        with pytest.raises(UserError, match=message):
            export(tmp_path, "stablehlo", tmp_path / out, overwrite=overwrite)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(UserError, match='"onnx" extra'):
        export(tmp_path, "onnx", tmp_path / "taken", overwrite=True)
    assert (tmp_path / "taken").read_text() == "mine"
