import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from dpen_jax.training import traced_programs
from dpen_jax.training.traced_programs import traced_once


@pytest.fixture
def compilation_cache(tmp_path):
    earlier = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    yield tmp_path
    jax.config.update("jax_compilation_cache_dir", earlier)
    reset_cache()


def test_a_program_is_traced_again_only_when_it_may_differ(compilation_cache, monkeypatch):
    traces = []

    def run(factor, size=2):
        def scaled(arrays):
            traces.append(factor)
            return {"y": factor * arrays["x"]}

        return jax.jit(traced_once(scaled, factor))({"x": np.ones(size, np.float32)})["y"].tolist()

    assert [run(2), run(2), run(3), run(2, size=1)] == [[2, 2], [2, 2], [3, 3], [2]]
    assert traces == [2, 3, 2]
    monkeypatch.setattr(traced_programs, "_code", lambda: "edited")
    run(2)
    assert len(traces) == len(list(compilation_cache.glob("traced/*"))) == 4


def doubled(x):
    return jax.jit(traced_once(lambda x: 2 * x, "doubled"))(np.float32(x)).item()


@pytest.mark.parametrize("damage", [lambda _: b"", lambda whole: whole[:-40], lambda whole: bytes(len(whole))])
def test_a_damaged_program_is_replaced(damage, compilation_cache):
    doubled(1)
    (path,) = compilation_cache.glob("traced/*")
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert doubled(3) == 6
    assert path.read_bytes() != damaged


def test_it_runs_without_room_to_keep_the_program(compilation_cache):
    (compilation_cache / "traced").touch()
    assert doubled(4) == 8
