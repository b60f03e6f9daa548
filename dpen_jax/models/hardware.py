"""Choices that depend on the hardware, and the cache of compiled programs."""

import os
from typing import Any

import jax
import jax.numpy as jnp

from dpen_jax.core.files import cache_dir


def compute_dtype(precision: str = "auto") -> Any:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


def keep_compiled_programs(folder: str = "") -> None:
    """Turns JAX's persistent cache on, in `folder`, or where JAX was told to, or in our cache folder."""
    folder = folder or os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(cache_dir() / "compiled")
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
