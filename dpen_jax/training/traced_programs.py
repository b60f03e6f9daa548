"""Keeps traced programs beside compiled ones. JAX's cache saves compiling, but only after tracing and lowering."""

import contextlib
import functools
import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from etils import epath

import dpen_jax
from dpen_jax.core.buckets import staged_anywhere
from dpen_jax.core.files import cache_dir
from dpen_jax.core.identity import fingerprint

_TRACED_LIBRARIES = ("jax", "jaxlib", "flax", "optax")
# JAX promises nothing of these across its versions, and its version is part of each program's name.
_UNSTABLE_CALLS = ("mosaic_gpu_v2", "LayoutConstraint")


def traced_once(function: Callable[..., Any], identity: object) -> Callable[..., Any]:
    """To be called under `jax.jit`, on one device. Results may be nested in tuples, lists and dicts only.

    `identity` must print all that the function depends on, but for its arguments, the code and JAX's settings.
    """

    def call(*arguments: Any) -> Any:
        arrays, structure = jax.tree.flatten(arguments)
        shapes = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
        context = (_code(), jax.devices()[0].device_kind, sorted(jax.config.values.items()))
        folder = epath.Path(jax.config.values["jax_compilation_cache_dir"] or cache_dir(), "traced")
        path = folder / fingerprint([identity, structure, shapes, *context])
        program = _stored(path)
        if program is None:
            unchecked = list(map(jax.export.DisabledSafetyCheck.custom_call, _UNSTABLE_CALLS))
            flat = jax.jit(lambda *arrays: function(*jax.tree.unflatten(structure, arrays)))
            program = jax.export.export(flat, disabled_checks=unchecked)(*shapes).serialize()
            # As with JAX's own cache, one that cannot be written only costs time.
            with contextlib.suppress(OSError), staged_anywhere(path) as draft:
                draft.write_bytes(fingerprint([bytes(program)]).encode() + b"\n" + program)
        return jax.export.deserialize(program).call(*arrays)

    return call


def _stored(path: epath.Path) -> bytearray | None:
    """None if it is missing or damaged."""
    try:
        checksum, _, program = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return bytearray(program) if checksum == fingerprint([program]).encode() else None


@functools.cache
def _code() -> str:
    sources = sorted(Path(dpen_jax.__file__).parent.rglob("*.py"))
    return fingerprint([*map(importlib.metadata.version, _TRACED_LIBRARIES), *map(Path.read_bytes, sources)])
