import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from etils import epath

from dpen_jax.core.errors import UserError
from dpen_jax.training.checkpoints import Checkpoints
from dpen_jax.training.step import TrainState
from tests.training.processes import saved_steps


def state_at(step):
    weights = jnp.asarray(np.random.default_rng(step).normal(size=4096), jnp.float32)
    return TrainState(jnp.int32(step), {"kernel": weights}, {"mean": weights[:4]}, {"count": jnp.int32(step)})


def opened(run, keep=2):
    abstract = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), state_at(0))
    return Checkpoints(epath.Path(run / "checkpoints"), keep, abstract)


def save_all(run, costs, keep=2):
    checkpoints = opened(run, keep)
    for step, cost in costs.items():
        checkpoints.save(step, state_at(step), cost)
    checkpoints.close()


def assert_is(state, step):
    assert int(state.step) == step
    np.testing.assert_array_equal(state.parameters["kernel"], state_at(step).parameters["kernel"])


def cut_arrays(checkpoint):
    max(checkpoint.glob("default/ocdbt*/d/*"), key=lambda file: file.stat().st_size).write_bytes(b"")


def test_the_latest_few_and_the_best_are_kept_across_restarts(tmp_path):
    save_all(tmp_path, {1: 5.0, 2: 1.0, 3: float("nan"), 4: 3.0})
    save_all(tmp_path, {5: None, 6: 2.0})
    assert saved_steps(tmp_path) == [2, 5, 6]
    checkpoints = opened(tmp_path)
    assert_is(checkpoints.latest(), 6)
    assert_is(checkpoints.best(state_at(6)), 2)


def test_without_scores_the_best_is_the_last(tmp_path):
    assert opened(tmp_path).latest() is None
    save_all(tmp_path, {1: None, 2: None, 3: None})
    assert saved_steps(tmp_path) == [2, 3]
    assert_is(opened(tmp_path).best(state_at(3)), 3)


@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_any_truncated_file_leaves_a_true_state_and_room_to_save_again(tmp_path, kept_share):
    save_all(whole := tmp_path / "whole", {1: 2.0, 2: 1.0})
    files = [file.relative_to(whole) for file in (whole / "checkpoints" / "2").rglob("*") if file.is_file()]
    fell_back = set()
    for number, file in enumerate(files):
        run = shutil.copytree(whole, tmp_path / str(number))
        data = (run / file).read_bytes()
        (run / file).write_bytes(data[: int(kept_share * len(data))])
        checkpoints = opened(run)
        state = checkpoints.latest()
        # Some files are markers, or indexes that nothing reads again.
        assert_is(state, 1 if list(run.glob("damaged-checkpoint-2-*")) else 2)
        if int(state.step) == 1:
            fell_back.add(file.name if file.parent.name != "d" else "arrays")
            checkpoints.save(2, state_at(2), 1.0)
        checkpoints.close()
        assert saved_steps(run) == [1, 2]
    assert fell_back >= {"_CHECKPOINT_METADATA", "_METADATA", "metrics", "manifest.ocdbt", "arrays"}


def test_a_damaged_best_gives_way_to_the_last(tmp_path):
    save_all(tmp_path, {1: 1.0, 2: 2.0})
    cut_arrays(tmp_path / "checkpoints" / "1")
    assert_is(opened(tmp_path).best(state_at(2)), 2)


def test_if_none_can_be_read_nothing_is_moved_and_training_does_not_start_again(tmp_path):
    save_all(tmp_path, {1: None})
    cut_arrays(tmp_path / "checkpoints" / "1")
    with pytest.raises(UserError, match=r"no checkpoint in .* can be read"):
        opened(tmp_path)
    assert saved_steps(tmp_path) == [1]
