"""Prints the Pallas kernels' relative errors against XLA's convolution, as JSON.

A program of its own, because the device count is set at start-up.
"""

import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.pallas import mosaic_gpu as plgpu

from dpen_jax.models.fast.hopper import products
from dpen_jax.models.fast.hopper.products import Gpus, convolve, kernel_gradient
from dpen_jax.models.fast.hopper.tiling import Tiling
from dpen_jax.models.hardware import hopper_multiprocessors
from tests.models import hopper_stand_in


def gated_with_sums(product, maps, vectors):
    gated = jnp.where(maps[0] * vectors[0] + maps[1] > 0, product, 0)
    return gated, [gated * maps[0], gated * gated]


def errors(gpus, height, width, inputs, outputs, stride):
    target = (-(-height // stride), -(-width // stride), outputs)
    tiling = Tiling((height, width, inputs), target, (3, 3, inputs, outputs), (stride, stride), (1, 1))
    random, batch = np.random.default_rng(0), 256 * gpus.count
    shapes = [tiling.kernel, (*target, batch), *[(*tiling.source, batch)] * 4]
    kernel, gradient, x, addend, *maps = arrays = [jnp.asarray(random.normal(size=s), jnp.bfloat16) for s in shapes]
    vector = random.normal(size=inputs).astype(np.float32)
    y, _ = convolve(gpus, tiling, lambda product, *_: (product, []), x, kernel)
    gated, sums = convolve(gpus, tiling.reversed(), gated_with_sums, gradient, kernel, addend, None, maps, [vector])
    ours = [y, gated, *sums, kernel_gradient(gpus, tiling, x, gradient)]

    def plain(x, kernel):
        layout = ("HWCN", "HWIO", "HWCN")
        return jax.lax.conv_general_dilated(x, kernel, tiling.strides, [(1, 1)] * 2, dimension_numbers=layout)

    kernel, gradient, x, addend, *maps = (array.astype(jnp.float32) for array in arrays)
    y, pull_back = jax.vjp(plain, x, kernel)
    to_x, to_kernel = pull_back(gradient)
    gated, summands = gated_with_sums(to_x + addend, maps, [vector[:, None]])
    theirs = [y, gated, *(summand.sum(axis=(0, 1, 3)) for summand in summands), to_kernel]
    pairs = ((np.asarray(a, np.float32), np.asarray(b)) for a, b in zip(ours, theirs, strict=True))
    return [float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs]


def interpret(devices):
    from jax._src.pallas.mosaic_gpu.interpret.shared_memory import GPUSharedMemory

    # The interpreter mixes up the clocks and barriers of several devices.
    plgpu.set_gpu_interpret_mode(plgpu.InterpretGPUParams(detect_races=devices == 1))
    if devices > 1:
        GPUSharedMemory.assert_no_barriers_allocated = lambda *_, **__: None
    # It also takes any two uses of a union for a race, wherever in it they fall.
    plgpu.RefUnion = lambda *members: members


if __name__ == "__main__":
    how, devices, *shape = sys.argv[1], *map(int, sys.argv[2:])
    jax.config.update("jax_num_cpu_devices", devices)
    if how == "interpreted":
        interpret(devices)
    elif how == "stand-in":
        products.convolve_matrices = hopper_stand_in.convolve_matrices
        products.partial_gradients = hopper_stand_in.partial_gradients
    gpus = Gpus(hopper_multiprocessors() or 2, jax.sharding.Mesh(np.array(jax.devices()), ("data",)))
    print(json.dumps(errors(gpus, *shape)))
