from types import SimpleNamespace

import jax
import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.models.hardware import OLDEST_JAX_FOR_KERNELS, hopper_multiprocessors

CAPABILITIES = {"NVIDIA H100 80GB HBM3": "9.0", "NVIDIA H20": "9.0", "NVIDIA A100-SXM4-40GB": "8.0"}
H100, H20, A100 = CAPABILITIES


@pytest.fixture
def multiprocessors(monkeypatch):
    def on(kind, choice, version=OLDEST_JAX_FOR_KERNELS, gpus=1):
        device = SimpleNamespace(device_kind=kind, compute_capability=CAPABILITIES[kind], core_count=132)
        monkeypatch.setattr(jax, "local_devices", lambda: [device])
        monkeypatch.setattr(jax, "__version_info__", version)
        monkeypatch.setenv("DPEN_JAX_KERNELS", choice)
        return hopper_multiprocessors(gpus)

    return on


@pytest.mark.parametrize(
    ("kind", "choice", "expected"), [(H100, "", 132), (H100, "off", 0), (H20, "", 0), (H20, "on", 132), (A100, "", 0)]
)
def test_kernels_run_where_they_were_timed_or_are_asked_for(kind, choice, expected, multiprocessors):
    assert multiprocessors(kind, choice) == expected


def test_several_gpus_use_the_kernels_only_if_asked(multiprocessors):
    assert [multiprocessors(H100, choice, gpus=2) for choice in ("auto", "on")] == [0, 132]


def test_an_older_jax_goes_without_kernels(multiprocessors):
    assert multiprocessors(H100, "auto", (0, 10, 2)) == 0


@pytest.mark.parametrize(("choice", "message"), [("on", "needs a Hopper GPU.*This is NVIDIA A100"), ("1", "on or off")])
def test_a_choice_that_cannot_be_followed_is_refused(choice, message, multiprocessors):
    with pytest.raises(UserError, match=message):
        multiprocessors(A100, choice)
