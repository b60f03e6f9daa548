import numpy as np
import pytest
import safetensors.numpy

from dpen_jax.core.config import ModelConfig
from dpen_jax.core.errors import UserError
from dpen_jax.models.layers import Layers
from dpen_jax.models.networks import build_network
from dpen_jax.models.pretrained import load_pretrained


@pytest.fixture
def checkpoint(tmp_path):
    """A one-block ResNet of width 4, under torchvision's names."""
    random = np.random.default_rng(0)
    shapes = {
        "conv1.weight": (4, 3, 7, 7),
        "layer1.0.conv1.weight": (4, 4, 3, 3),
        "layer1.0.conv2.weight": (4, 4, 3, 3),
    }
    for norm in ("bn1", "layer1.0.bn1", "layer1.0.bn2"):
        shapes |= {f"{norm}.{part}": (4,) for part in ("weight", "bias", "running_mean", "running_var")}
    arrays = {name: random.random(shape, np.float32) for name, shape in shapes.items()}
    safetensors.numpy.save_file(arrays, tmp_path / "tiny.safetensors")
    return str(tmp_path / "tiny.safetensors"), arrays


def tiny(**changes):
    return build_network(
        ModelConfig(**{"image_size": 16, "width": 4, "blocks": (1,), "hidden": 8} | changes), 3, Layers()
    )


def test_a_wider_stem_shares_the_rgb_kernel(checkpoint):
    network = tiny()
    load_pretrained(network, checkpoint[0])
    rgb = checkpoint[1]["conv1.weight"].transpose(2, 3, 1, 0)
    np.testing.assert_allclose(network.calibration.trunk.stem.conv.kernel[:, :, 3:], rgb / 2)
    np.testing.assert_allclose(network.regression.trunk.stem.conv.kernel[:, :, 9:12], rgb / 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"width": 8}, "does not fit"), ({"blocks": (2,)}, "no layer1.1"), ({"network": "squeezenet"}, "no features.0")],
)
def test_weights_that_do_not_fit_never_leave_random_ones(checkpoint, changes, message):
    with pytest.raises(UserError, match=message):
        load_pretrained(tiny(**changes), checkpoint[0])


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(UserError, match="not a file"):
        load_pretrained(tiny(), str(tmp_path / "absent.pth"))
    (tmp_path / "cut.safetensors").write_bytes(b"cut")
    with pytest.raises(UserError, match="not a readable file"):
        load_pretrained(tiny(), str(tmp_path / "cut.safetensors"))
