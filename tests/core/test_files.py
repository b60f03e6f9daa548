import hashlib
import zipfile

import pytest

from dpen_jax.core.assets import WheelAssets
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import check_output, staged


def test_a_failed_write_leaves_the_earlier_file_alone(tmp_path):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(RuntimeError), staged(tmp_path / "out") as draft:
        draft.write_text("half")
        raise RuntimeError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "earlier")]


def test_outputs_replace_nothing_by_accident(tmp_path):
    existing = tmp_path / "track.csv"
    existing.write_text("")
    with pytest.raises(UserError, match="already exists"):
        check_output(existing)
    check_output(existing, overwrite=True)
    with pytest.raises(UserError, match="also an input"):
        check_output(existing, inputs=[tmp_path / "." / "track.csv"], overwrite=True)
    with pytest.raises(UserError, match="cannot write"):
        check_output(existing / "below.csv")


def test_a_bucket_is_not_taken_for_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="local output path"):
        check_output("gs://bucket/track.csv")
    assert not list(tmp_path.iterdir())


def test_assets_come_from_an_offline_wheel_with_the_right_hash(tmp_path, monkeypatch):
    wheel = tmp_path / "models-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("models/data/a.bin", "weights")
        archive.writestr("models/code.py", "")
    monkeypatch.setenv("DPEN_JAX_ASSETS", str(tmp_path))
    monkeypatch.setenv("DPEN_JAX_CACHE", str(tmp_path / "cache"))
    with pytest.raises(UserError, match="SHA-256"):
        WheelAssets("models", "1.0", "0" * 64, ("models/data/",)).folder()
    folder = WheelAssets("models", "1.0", hashlib.sha256(wheel.read_bytes()).hexdigest(), ("models/data/",)).folder()
    assert [file.name for file in folder.rglob("*.*")] == ["a.bin"]
