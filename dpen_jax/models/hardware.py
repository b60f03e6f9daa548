"""Choices that depend on the hardware, and the cache of compiled programs."""

import os
from typing import Any

import jax
import jax.numpy as jnp

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import cache_dir

# Pallas's interface for GPUs changes from release to release.
OLDEST_JAX_FOR_KERNELS = (0, 11, 2)


def compute_dtype(precision: str = "auto") -> Any:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


def hopper_multiprocessors(gpus: int = 1) -> int:
    """How many each GPU has, if our kernels are to run on that many GPUs, and else 0."""
    choice, device = os.environ.get("DPEN_JAX_KERNELS") or "auto", jax.local_devices()[0]
    if choice not in ("auto", "on", "off"):
        raise UserError(f"DPEN_JAX_KERNELS is {choice!r}. Use auto, on or off.")
    can_run = getattr(device, "compute_capability", None) == "9.0" and jax.__version_info__ >= OLDEST_JAX_FOR_KERNELS
    if choice == "on" and not can_run:
        raise UserError(
            f"DPEN_JAX_KERNELS=on needs a Hopper GPU and JAX {'.'.join(map(str, OLDEST_JAX_FOR_KERNELS))} or later. "
            f"This is {device.device_kind} with JAX {jax.__version__}."
        )
    # Only there have they been timed against cuDNN.
    known_faster = gpus == 1 and "H100" in device.device_kind
    return device.core_count if can_run and (choice == "on" or (choice == "auto" and known_faster)) else 0


def device_memory_bytes() -> int:
    """What JAX may use of an accelerator's memory. 0 on a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


def keep_compiled_programs(folder: str = "") -> None:
    """Turns JAX's persistent cache on, in `folder`, or where JAX was told to, or in our cache folder."""
    folder = folder or os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(cache_dir() / "compiled")
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def training_options() -> dict[str, Any]:
    if jax.default_backend() == "cpu":
        return _ynn_only("INDIVIDUAL_DOT", "REDUCE")
    if jax.default_backend() != "gpu":
        return {}
    return {
        # One CUDA graph for the whole program, in which kernels that do not depend on each other overlap.
        "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONVOLUTION",
        "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT_REGIONS",
        # Merging the two eyes' products costs more in copies than it saves.
        "xla_gpu_dot_merger_threshold_mb": 0,
    }


def inference_options() -> dict[str, Any]:
    """On CPUs, XLA gives YNNPACK whole chains of layers, which then run several times slower than on Eigen."""
    return _ynn_only() if jax.default_backend() == "cpu" else training_options()


def _ynn_only(*uses: str) -> dict[str, Any]:
    """What XLA may give to YNNPACK on a CPU. Convolutions go to Eigen, which finds their gradients far faster."""
    return {"xla_cpu_experimental_ynn_fusion_type": ",".join(f"LIBRARY_FUSION_TYPE_{use}" for use in uses)}
