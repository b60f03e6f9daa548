"""Writes a trained network, weights included, as one ONNX or StableHLO file.

python -m dpen_jax.export --model runs/a --format onnx --out model.onnx
python -m dpen_jax.export --model runs/a --format stablehlo --out model.stablehlo
"""

from absl import flags

from dpen_jax.core import cli

_MODEL = flags.DEFINE_string("model", None, "A run folder or a bundle.", required=True)
_FORMAT = flags.DEFINE_enum("format", None, ["onnx", "stablehlo"], 'ONNX needs the "onnx" extra.', required=True)
_OUT = flags.DEFINE_string("out", None, "The file to write.", required=True)
_BATCH_SIZE = flags.DEFINE_integer("batch_size", None, "Fix the batch size. Default: any size.", lower_bound=1)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace the file if it exists.")


def main() -> None:
    from dpen_jax.exporting.run import export

    shapes = export(_MODEL.value, _FORMAT.value, _OUT.value, batch_size=_BATCH_SIZE.value, overwrite=_OVERWRITE.value)
    print(f"Wrote {_OUT.value}")
    for kind, arrays in shapes.items():
        print(f"{kind}:", *(f"  {name}: {like.dtype} {list(like.shape)}" for name, like in arrays.items()), sep="\n")


if __name__ == "__main__":
    cli.run(main)
