from pathlib import Path

import pytest

from launch.scaling import CHIPS, estimate_step, scaling_table


def test_the_estimate_matches_the_sums_by_hand():
    whole, split = (estimate_step(CHIPS["v5e"], 16, 256, 0.3, shard_dense=each) for each in (False, True))
    assert whole.compute_s == split.compute_s == pytest.approx(6.4e12 / (16 * 59.1e12))
    assert whole.latency_s == pytest.approx(90 * 12 * 0.5e-6)
    assert whole.network_s == pytest.approx(2 * 15 / 16 * 598e6 / 100e9, rel=1e-3)
    assert split.network_s == pytest.approx(2 * 15 / 16 * (120e6 + 17.04e6) / 100e9, rel=1e-3)
    assert split.adam_s == pytest.approx((30e6 + 7.47e6) * 28 / 810e9, rel=1e-3)


@pytest.mark.parametrize("samples_per_chip", [None, 32])
def test_the_manual_shows_what_the_command_prints(samples_per_chip):
    manual = (Path(__file__).parents[2] / "docs/launching.md").read_text(encoding="utf-8")
    assert scaling_table(CHIPS["v5e"], 0.3, samples_per_chip) in manual
