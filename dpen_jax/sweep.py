"""Trains variants of a config and compares them in one table. The same command resumes.

python -m dpen_jax.sweep protocols --config dpen --config.data.table=frames.csv --workdir runs/protocols

protocols  the split by session, the split by driver, and each driver left out in turn
ablations  DPEN whole, and without its triplet loss, scene image or calibration module
zones      AlexNet, VGG16, ResNet-50 and SqueezeNet, each on four inputs
time_gap   a split in time against a split by driver
seeds      the config with several seeds
"""

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError
from dpen_jax.sweeps import SWEEPS

_CONFIG = flags.DEFINE_string("config", None, "The base config's file or name. Takes --config.a.b=v.", required=True)
_WORKDIR = flags.DEFINE_string("workdir", None, "The folder for the runs and the comparison. Default: runs/<sweep>.")
_SEEDS = flags.DEFINE_integer("seeds", None, "Seeds for each variant. Default: 1, and 3 for seeds.", lower_bound=1)
_ONLY = flags.DEFINE_list("only", [], "Only the variants that match these patterns, such as 'squeezenet-*'.")
_PRETRAINED = flags.DEFINE_multi_string("pretrained", [], "NETWORK=WEIGHTS, for the zones sweep.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace the comparison of another sweep. Runs are never replaced.")


def main() -> None:
    from dpen_jax.core.config_files import load_config
    from dpen_jax.core.named_paths import named_paths
    from dpen_jax.reports.sweep_page import print_comparison
    from dpen_jax.sweeps.run import PAGE, run_sweep

    sweep = cli.subcommand() or ""
    workdir = _WORKDIR.value or f"runs/{sweep}"
    comparison = run_sweep(
        sweep,
        load_config(_CONFIG.value, cli.config_overrides()),
        workdir,
        seeds=_SEEDS.value,
        only=_ONLY.value,
        pretrained=named_paths(_PRETRAINED.value),
        overwrite=_OVERWRITE.value,
    )
    print_comparison(comparison)
    print(f"Report: {workdir}/{PAGE}")
    if failed := comparison["failed"]:
        raise UserError(f"the table lacks {', '.join(failed)}. The first failure: {next(iter(failed.values()))}")


if __name__ == "__main__":
    cli.run(main, subcommands=SWEEPS)
