"""The benchmarks run and report what they should. How fast they are is not tested."""

import json

import pytest

from dpen_jax.benchmarks.networks import time_inference, time_step
from dpen_jax.benchmarks.processes import run_module
from dpen_jax.benchmarks.whole_run import repeated_table
from dpen_jax.core.config_files import load_config
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.models.bundle import Bundle
from tests.drawn_table import tiny_config, tiny_flags


def test_the_step_is_that_of_the_configs_network(command, gaze_run):
    figures = json.loads(command("dpen_jax.benchmark", "step", *tiny_flags("dpen_small", "")).stdout.splitlines()[-1])
    learned = [x for name, x in Bundle.load(gaze_run).weights.items() if not name.endswith((".mean", ".var"))]
    assert (figures["batch"], figures["parameters"]) == (8, sum(x.size for x in learned))
    assert figures["samples_per_s"] == pytest.approx(8000 / figures["step_ms"], rel=0.05)


def test_inference_takes_any_batch_size():
    assert time_inference(tiny_config("zones_small", ""), 3, calls=1)["batch"] == 3


def test_pytorch_times_a_network_of_the_same_size():
    pytest.importorskip("torchvision", reason='needs the "torch" extra')
    from dpen_jax.benchmarks.pytorch import time_pytorch

    config = tiny_config("dpen_small", "")
    assert time_pytorch(config, True, 8, 1, "eager")["parameters"] == time_step(config, 1)["parameters"]


@pytest.mark.parametrize("side", [16, 15])
def test_pytorch_computes_the_same_with_our_rewrites(side):
    torch = pytest.importorskip("torch", reason='needs the "torch" extra')
    from dpen_jax.benchmarks.pytorch_stem import RewrittenStem, Stem

    torch.manual_seed(0)
    plain, rewritten = Stem(5, 4), RewrittenStem(5, 4, side)
    rewritten.weight = plain.weight
    images, constants = torch.randn(2, 3, side, side), torch.randn(2, 2)
    torch.testing.assert_close(rewritten(images, constants), plain(images, constants))


def test_pytorch_times_the_zone_networks_at_full_size_only():
    pytest.importorskip("torchvision", reason='needs the "torch" extra')
    from dpen_jax.benchmarks.pytorch import time_pytorch

    config = load_config("zones", {"model.image_size": 32})
    assert time_pytorch(config, True, 2, 1, "eager")["parameters"] == 11_180_103
    with pytest.raises(UserError, match="full-size"):
        time_pytorch(load_config("zones_small"), True, 2, 1, "eager")


def test_a_command_is_cut_off_once_it_has_done_enough(tmp_path):
    mark = tmp_path / "mark"
    endless = f"open({str(mark)!r}, 'w').close(); import time; time.sleep(1000)"
    assert run_module(["timeit", "--number=1", endless], until=mark.exists).output == ""


def test_a_command_that_fails_gives_no_timing():
    with pytest.raises(UserError, match="say what to time"):
        run_module(["dpen_jax.benchmark"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["step", "--batch_size=4"], "--batch_size has no effect on `step`"),
        (["inference", "--config.train.precision=bfloat16"], "--config.train.precision has no effect"),
        (["commands", "--only=nosuch"], "starts none of: help, simulate"),
        (["train", "--rows=9", "--config.data.table=own.csv"], "--rows repeats the shipped sample"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        run_module(["dpen_jax.benchmark", *arguments])


@pytest.mark.parametrize(("task", "label", "count"), [("gaze", "point_px", 5000), ("zones", "zone", 30)])
def test_the_repeated_sample_has_as_many_usable_rows_as_asked(task, label, count, tmp_path, monkeypatch):
    monkeypatch.setenv("DPEN_JAX_CACHE", str(tmp_path))
    rows = read_frames_table(repeated_table(load_config("demo").data.table, task, count)).rows
    labels = [getattr(row, label) for row in rows if row.split == "train" and not row.duplicate]
    assert len(labels) == count < len(rows)
    assert all(labels)
    assert len(set(labels)) > 1
