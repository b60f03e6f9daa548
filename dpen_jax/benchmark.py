"""Times the product. The last line printed is JSON.

python -m dpen_jax.benchmark step [--config dpen]        the step that `train` runs
python -m dpen_jax.benchmark inference [--batch_size 1]  the network call that `predict` makes
python -m dpen_jax.benchmark train [--config dpen]       `train` from records, against the bare step
python -m dpen_jax.benchmark commands [--only predict]   every command, on an input and on one ten times as large

--config.a.b=v overrides any field of the config, or for `inference` any model.* field.
`commands` needs the "simulator" and "onnx" extras.
"""

import json
from typing import Any

from absl import flags

from dpen_jax.benchmarks import CASES
from dpen_jax.core import cli
from dpen_jax.core.errors import UserError

_CONFIG = flags.DEFINE_string("config", "dpen", "step, inference, train: a config file, or a shipped one's name.")
_CALLS = flags.DEFINE_integer("calls", 10, "step, inference: the calls in each of five timings.", lower_bound=1)
_BATCH_SIZE = flags.DEFINE_integer("batch_size", 1, "inference: the batch size.", lower_bound=1)
_PYTORCH = flags.DEFINE_enum(
    "pytorch",
    None,
    ["eager", "compile", "reduce-overhead", "max-autotune"],
    "step, inference: time the same network in PyTorch.",
)
_REWRITTEN = flags.DEFINE_bool("rewritten", False, "With --pytorch: give it our two rewrites of the first layer.")
_ROWS = flags.DEFINE_integer("rows", None, "train: repeat the sample to this many training rows.", lower_bound=1)
_SEED = flags.DEFINE_integer("seed", 0, "commands: the simulator's seed for the inputs.")
_SECONDS = flags.DEFINE_float("seconds", 6, "commands: the length of the smaller drive.", lower_bound=6)
_ONLY = flags.DEFINE_list("only", [], f"commands: only the cases that start so, of {', '.join(CASES)}.")
_FLAGS_OF_KIND: dict[str, tuple[flags.FlagHolder[Any], ...]] = {
    "step": (_CONFIG, _CALLS, _PYTORCH, _REWRITTEN),
    "inference": (_CONFIG, _CALLS, _PYTORCH, _REWRITTEN, _BATCH_SIZE),
    "train": (_CONFIG, _ROWS),
    "commands": (_SEED, _SECONDS, _ONLY),
}


def main() -> None:
    from dpen_jax.core.config_files import load_config

    kind = cli.subcommand() or ""
    _check_flags(kind)
    match kind:
        case "step" | "inference" if _PYTORCH.value:
            from dpen_jax.benchmarks.pytorch import time_pytorch

            config = load_config(_CONFIG.value, cli.config_overrides())
            size = config.train.batch_size if kind == "step" else _BATCH_SIZE.value
            figures = time_pytorch(config, kind == "step", size, _CALLS.value, _PYTORCH.value, _REWRITTEN.value)
        case "step":
            from dpen_jax.benchmarks.networks import time_step

            figures = time_step(load_config(_CONFIG.value, cli.config_overrides()), _CALLS.value)
        case "inference":
            from dpen_jax.benchmarks.networks import time_inference

            figures = time_inference(
                load_config(_CONFIG.value, cli.config_overrides()), _BATCH_SIZE.value, _CALLS.value
            )
        case "train":
            from dpen_jax.benchmarks.whole_run import time_training

            figures = time_training(_CONFIG.value, cli.config_overrides(), _ROWS.value)
        case "commands":
            from dpen_jax.benchmarks.commands import time_commands

            figures = time_commands(_SEED.value, _SECONDS.value, _ONLY.value)
    print(json.dumps(figures))


def _check_flags(kind: str) -> None:
    """A flag that was ignored would put the wrong name on a timing."""
    if kind not in _FLAGS_OF_KIND:
        raise UserError(f"say what to time: {', '.join(_FLAGS_OF_KIND)}. See --help.")
    given = {flag.name for own in _FLAGS_OF_KIND.values() for flag in own if flag.present}
    ignored = sorted(given - {flag.name for flag in _FLAGS_OF_KIND[kind]})
    for field in cli.config_overrides():
        if kind == "commands" or (kind == "inference" and not field.startswith("model.")):
            ignored.append(f"config.{field}")
    if ignored:
        raise UserError(f"--{ignored[0]} has no effect on `{kind}`. See --help.")
    if _REWRITTEN.value and not _PYTORCH.value:
        raise UserError("--rewritten needs --pytorch. Our own networks always have the rewrites.")


if __name__ == "__main__":
    cli.run(main, subcommands=list(_FLAGS_OF_KIND))
