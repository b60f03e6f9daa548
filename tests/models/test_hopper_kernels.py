"""The Pallas kernels against XLA's convolution: on a Hopper GPU if there is one, and in Pallas's interpreter."""

import json

import jax
import pytest

from dpen_jax.models.hardware import OLDEST_JAX_FOR_KERNELS, hopper_multiprocessors

# A little over the rounding of one bfloat16 result.
TOLERANCE = 0.003
recent_jax = pytest.mark.skipif(
    jax.__version_info__ < OLDEST_JAX_FOR_KERNELS, reason="the kernels need a newer JAX, and so Python 3.12"
)


def worst_error(command, how, *arguments):
    on_gpu = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    # Each interpreted warpgroup blocks a thread while it waits.
    on_cpu = {"JAX_PLATFORMS": "cpu", "PJRT_NPROC": "12"}
    output = command("tests.models.hopper_probe", how, *arguments, env=on_gpu if how == "compiled" else on_cpu).stdout
    assert "RACE DETECTED" not in output
    return max(json.loads(output))


@recent_jax
@pytest.mark.parametrize("case", [(1, 2, 4, 64, 64, 1), (2, 3, 2, 128, 256, 2)])
def test_interpreted(case, command):
    assert worst_error(command, "interpreted", *case) < TOLERANCE


def test_devices_share_the_batch(command):
    assert worst_error(command, "stand-in", 2, 3, 4, 64, 128, 2) < TOLERANCE


@pytest.mark.parametrize("layer", [(56, 56, 64, 64, 1), (28, 28, 128, 256, 2), (7, 7, 512, 512, 2)])
def test_on_the_gpu(layer, command):
    if not hopper_multiprocessors():
        pytest.skip("needs JAX_PLATFORMS=cuda, and an H100 or DPEN_JAX_KERNELS=on")
    assert worst_error(command, "compiled", 1, *layer) < TOLERANCE
