"""Writes a bundle's network, weights included, as one file for another runtime."""

import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.core.files import PathLike, check_output, staged
from dpen_jax.models.bundle import Bundle

# Rounding differs between runtimes by about a hundredth of this; a wrong operator differs by far more.
_TOLERANCE = 1e-3
_ONNX_MAX_BYTES = 2**31 - 2**24
Shapes = dict[str, jax.ShapeDtypeStruct]


def export(
    model: PathLike, file_format: str, out: PathLike, *, batch_size: int | None = None, overwrite: bool = False
) -> dict[str, Shapes]:
    """Exports a run folder or bundle as "onnx" or "stablehlo", and returns the shapes of its inputs and outputs.

    With no `batch_size`, the file takes batches of any size. An ONNX file is kept only if ONNX Runtime agrees with JAX.
    """
    writers = {"onnx": _write_onnx, "stablehlo": _write_stablehlo}
    if file_format not in writers:
        raise UserError(f"--format is {file_format!r}. Use {' or '.join(writers)}.")
    bundle = Bundle.load(model)
    if Path(out).is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a file, such as model.{file_format}.")
    check_output(out, inputs=map(os.fspath, bundle.path.iterdir()) if bundle.path else (), overwrite=overwrite)
    batch = batch_size or jax.export.symbolic_shape("batch")[0]
    blank = bundle.preprocessing.blank_sample()
    inputs = {name: jax.ShapeDtypeStruct((batch, *array.shape), array.dtype) for name, array in blank.items()}
    function, weights = bundle.inference_function(plain=True)
    with staged(out) as draft:
        writers[file_format](draft, bundle, function, weights, inputs)
    return {"inputs": inputs, "outputs": jax.eval_shape(function, weights, inputs)}


def random_inputs(inputs: Shapes, batch_size: int) -> dict[str, np.ndarray]:
    """Pictures of noise, and other inputs between 0 and 1."""
    random = np.random.default_rng(0)
    return {
        name: (random.random((batch_size, *like.shape[1:])) * (256 if like.dtype == np.uint8 else 1)).astype(like.dtype)
        for name, like in inputs.items()
    }


def _write_stablehlo(path: Path, bundle: Bundle, function: Any, weights: Any, inputs: Shapes) -> None:
    with_weights = jax.jit(lambda batch: function(weights, batch))
    path.write_bytes(jax.export.export(with_weights, platforms=("cpu", "cuda", "tpu"))(inputs).serialize())


def _write_onnx(path: Path, bundle: Bundle, function: Any, weights: Any, inputs: Shapes) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnx
        import onnxruntime

        from dpen_jax.exporting.to_onnx import to_onnx
    except ImportError as error:
        raise missing_extra("Exporting to ONNX", "onnx") from error
    if sum(array.nbytes for array in jax.tree.leaves(weights)) > _ONNX_MAX_BYTES:
        raise UserError(f"{bundle.path} is over 2 GiB, the limit of an ONNX file. Lower model.hidden and train again.")
    model = to_onnx(function, weights, inputs)
    metadata = {"preprocessing": bundle.preprocessing.model_dump_json(), "zones": json.dumps(bundle.zones)}
    onnx.helper.set_model_props(model, metadata)
    path.write_bytes(model.SerializeToString())
    del model
    batch_size = next(iter(inputs.values())).shape[0]
    batch = random_inputs(inputs, batch_size if isinstance(batch_size, int) else 1)
    # Accelerators multiply in less than float32 unless told otherwise.
    with jax.default_matmul_precision("highest"):
        expected = jax.device_get(jax.jit(function)(weights, batch))
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for (name, own), theirs in zip(expected.items(), session.run(list(expected), batch), strict=True):
        if not (difference := np.abs(own - theirs).max()) <= _TOLERANCE * max(np.abs(own).max(), 1):
            raise UserError(
                f"ONNX Runtime's {name} differs from JAX's by {difference:.2g}, so nothing was written. "
                "Check that the model predicts numbers, or use --format stablehlo."
            )
