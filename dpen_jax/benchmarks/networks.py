"""Times the very step that `train` runs, and the very function that `predict` calls, on random inputs."""

from typing import Any

import jax
import numpy as np

from dpen_jax.benchmarks.timing import time_calls
from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.core.zones import PAPER_ZONES
from dpen_jax.data.batches import Batch
from dpen_jax.models.compiled import compile_inference
from dpen_jax.models.hardware import compute_dtype, keep_compiled_programs
from dpen_jax.models.heap import reuse_freed_memory
from dpen_jax.models.preprocessing import Preprocessing
from dpen_jax.training.mesh import by_row, data_mesh
from dpen_jax.training.starting_weights import starting_weights
from dpen_jax.training.step import Trainer
from dpen_jax.training.tasks import make_task

_SESSIONS = 11


def time_step(config: Config, steps: int) -> dict[str, Any]:
    """Augmentation, forward, loss, backward and Adam, with the batches already on the devices."""
    keep_compiled_programs(config.train.compilation_cache)
    reuse_freed_memory()
    size, zones = config.train.batch_size, _zones(config)
    mesh = data_mesh(size)
    trainer = Trainer(config, make_task(config, np.ones(len(zones))), len(zones), total_steps=10**6, mesh=mesh)
    state, keep_going = trainer.start(_random_weights(config)), trainer.stop_flags(False)
    batches = [jax.device_put(random_batch(config, size, seed), by_row(mesh)) for seed in range(3)]

    def run(count: int) -> None:
        nonlocal state
        for index in range(count):
            state, measures = trainer.step(state, batches[index % len(batches)], keep_going)
        jax.block_until_ready(state)
        if not measures["finite"]:
            raise FloatingPointError("the step that was timed was not finite")

    parameters = sum(array.size for array in state.parameters.values())
    return {
        "parameters": parameters,
        "devices": mesh.size,
        **time_calls("step_ms", run, steps, size),
        **_platform(config.train.precision),
    }


def time_inference(config: Config, size: int, calls: int) -> dict[str, Any]:
    """The forward pass, from a batch that is already on the device to its result on the host."""
    function = compile_inference(config.model, len(_zones(config)), _random_weights(config))
    inputs = jax.device_put(random_batch(config, size, seed=0)["inputs"])
    result = "point" if config.task == "gaze" else "probabilities"

    def run(count: int) -> None:
        for _ in range(count):
            np.asarray(function(inputs)[result])

    return time_calls("call_ms", run, calls, size) | _platform("auto")


def random_batch(config: Config, size: int, seed: int) -> Batch:
    random = np.random.default_rng(seed)
    inputs = {
        name: random.integers(0, 256, (size, *blank.shape), np.uint8).astype(blank.dtype, copy=False)
        for name, blank in Preprocessing.for_model(config.model).blank_sample().items()
    }
    if config.task == "zones":
        return {"inputs": inputs, "labels": {"zone": random.integers(len(PAPER_ZONES), size=size, dtype=np.int32)}}
    labels = {
        "point": random.random((size, 2), np.float32),
        "road": random.random((size, 2), np.float32),
        "offset": random.random((size, 2), np.float32),
        "scene_size_px": np.tile(np.array([1280, 720], np.float32), (size, 1)),
        "session": random.integers(_SESSIONS, size=size, dtype=np.int32),
    }
    return {"inputs": inputs, "labels": labels}


def _zones(config: Config) -> tuple[str, ...]:
    return PAPER_ZONES if config.task == "zones" else ()


def _random_weights(config: Config) -> dict[str, Any]:
    return starting_weights(override(config, {"model.pretrained": "", "train.start_from": ""}), _zones(config))


def _platform(precision: str) -> dict[str, str]:
    return {"precision": compute_dtype(precision).name, "device": jax.devices()[0].device_kind, "jax": jax.__version__}
