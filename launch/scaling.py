"""Estimates DPEN's training step on 8 to 256 TPU chips, by arithmetic. Nothing here was measured on a TPU.

python -m launch.scaling [--chip v5e] [--samples_per_chip 32]
"""

import dataclasses
import math

from absl import flags

from dpen_jax.core import cli

CHIP_COUNTS = (8, 16, 32, 64, 128, 256)
_PAPER_BATCH = 256
_FLOP_PER_SAMPLE = 6.4e12 / _PAPER_BATCH
_DENSE_PARAMETERS = 25088 * 4096 + 4096 * 4096
_OTHER_PARAMETERS = 30e6
# What must be gathered for each sample: the inputs of the two split layers, and of the layer after them.
_DENSE_ACTIVATIONS = 25088 + 4096 + 4096
_NORMALISATION_LAYERS = 45
_GRADIENT_BYTES, _ACTIVATION_BYTES = 4, 2
# Adam reads the weight, its gradient and two moments, and writes three of them back, in float32.
_ADAM_BYTES = 28
_HOP_S = 0.5e-6
_LINKS_IN_USE = 2


@dataclasses.dataclass(frozen=True)
class Chip:
    flop_per_s: float
    memory_bytes_per_s: float
    link_bytes_per_s: float


# From "How to Scale Your Model" (jax-ml/scaling-book): bfloat16 peak, HBM, and one link in one direction.
CHIPS = {
    "v4": Chip(275e12, 1.2e12, 45e9),
    "v5e": Chip(197e12, 0.81e12, 50e9),
    "v5p": Chip(459e12, 2.8e12, 100e9),
    "v6e": Chip(920e12, 1.6e12, 100e9),
}


@dataclasses.dataclass(frozen=True)
class Step:
    compute_s: float
    latency_s: float
    network_s: float
    adam_s: float

    @property
    def total_s(self) -> float:
        """Nothing is assumed to overlap."""
        return self.compute_s + self.latency_s + self.network_s + self.adam_s


def estimate_step(chip: Chip, chips: int, batch_size: int, efficiency: float, *, shard_dense: bool) -> Step:
    shared = _OTHER_PARAMETERS + (0 if shard_dense else _DENSE_PARAMETERS)
    own = _DENSE_PARAMETERS / chips if shard_dense else 0
    activation_bytes = batch_size * _DENSE_ACTIVATIONS * _ACTIVATION_BYTES if shard_dense else 0
    # An all-reduce sends everything twice. So does gathering activations and then scattering their gradients.
    sent_bytes = 2 * (chips - 1) / chips * (shared * _GRADIENT_BYTES + activation_bytes)
    # Each normalisation waits for a small all-reduce in both passes: there and back along both sides of the mesh.
    hops = 2 * _NORMALISATION_LAYERS * 4 * (math.sqrt(chips) - 1)
    return Step(
        compute_s=batch_size * _FLOP_PER_SAMPLE / (chips * chip.flop_per_s * efficiency),
        latency_s=hops * _HOP_S,
        network_s=sent_bytes / (_LINKS_IN_USE * chip.link_bytes_per_s),
        adam_s=(shared + own) * _ADAM_BYTES / chip.memory_bytes_per_s,
    )


def scaling_table(chip: Chip, efficiency: float, samples_per_chip: int | None = None) -> str:
    """Markdown, in milliseconds. Pairs are with the dense layers whole on every chip, then split."""
    lines = ["| chips | batch | compute | latency | network | Adam | step | samples/s |", "|---:" * 8 + "|"]
    for chips in CHIP_COUNTS:
        batch_size = samples_per_chip * chips if samples_per_chip else _PAPER_BATCH
        both = [estimate_step(chip, chips, batch_size, efficiency, shard_dense=split) for split in (False, True)]
        cells = [str(chips), str(batch_size), f"{1e3 * both[0].compute_s:.1f}", f"{1e3 * both[0].latency_s:.1f}"]
        for part in ("network_s", "adam_s", "total_s"):
            cells.append(" / ".join(f"{1e3 * getattr(step, part):.1f}" for step in both))
        cells.append(" / ".join(f"{round(batch_size / step.total_s, -3):,.0f}" for step in both))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    print("An estimate, in ms. Pairs are with the dense layers whole on every chip / split over the chips.\n")
    print(scaling_table(CHIPS[flags.FLAGS.chip], flags.FLAGS.efficiency, flags.FLAGS.samples_per_chip))


if __name__ == "__main__":
    flags.DEFINE_enum("chip", "v5e", list(CHIPS), "The TPU generation.")
    flags.DEFINE_float("efficiency", 0.3, "The assumed share of the chip's peak.", lower_bound=0.01, upper_bound=1)
    flags.DEFINE_integer(
        "samples_per_chip", None, "Grow the batch with the chips. By default it is 256.", lower_bound=1
    )
    cli.run(main)
