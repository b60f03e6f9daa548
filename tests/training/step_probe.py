"""Prints facts about the training step as JSON. A program of its own, because the device count is set at start-up."""

import json
import re
import sys

import jax
import numpy as np

from dpen_jax.benchmarks.networks import random_batch
from dpen_jax.models.hardware import keep_compiled_programs
from dpen_jax.training.mesh import by_row, data_mesh
from dpen_jax.training.starting_weights import starting_weights
from dpen_jax.training.step import Trainer
from dpen_jax.training.tasks import make_task
from tests.drawn_table import tiny_config

if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", int(sys.argv[1]))
    keep_compiled_programs()
    config = tiny_config("dpen_small", "", model__hidden=40, train__batch_size=16, train__learning_rate=1e-3)
    mesh = data_mesh(16)
    trainer = Trainer(config, make_task(config, np.ones(0)), 0, 10, mesh)
    state, stop = trainer.start(starting_weights(config, ())), trainer.stop_flags(False)
    batch = jax.device_put(random_batch(config, 16, seed=0), by_row(mesh))
    step = trainer.program.lower(state, batch, stop, trainer.seed).compile()
    measures = []
    for _ in range(3):
        state, latest = step(state, batch, stop, trainer.seed)
        measures.append([float(latest[name]) for name in ("loss", "triplet_loss", "gradient_norm")])
    collectives = re.findall(r"= (.*?) (?:all-reduce|all-gather|all-to-all|reduce-scatter)\(", step.as_text())
    kernel = state.parameters["regression.head.layers.0.kernel"]
    facts = {"measures": measures, "kernel_shard": kernel.addressable_data(0).shape, "sent": " ".join(collectives)}
    print(json.dumps(facts))
