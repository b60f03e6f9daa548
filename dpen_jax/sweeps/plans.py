"""The runs of each sweep."""

import dataclasses
import fnmatch
import itertools
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FramesTable
from dpen_jax.sweeps import SWEEPS

BY_SESSION, LEAVE_ONE_OUT = "by session", "leave one out"

_ABLATIONS: dict[str, dict[str, Any]] = {
    "full": {},
    "no triplet loss": {"loss.triplet_weight": 0},
    "no scene image": {"model.use_scene": False},
    "no calibration module": {"model.use_calibration": False},
}
_ZONE_NETWORKS = ("alexnet", "vgg16", "resnet50", "squeezenet")
_ZONE_INPUTS = ("upper_face", "face", "face_context", "surround")
_HUB_WEIGHTS = {"vgg16": "timm/vgg16.tv_in1k", "resnet50": "timm/resnet50.a1_in1k"}
_DEFAULT_SEEDS = 3


@dataclasses.dataclass(frozen=True)
class Run:
    # Runs with one label are pooled into one row of the comparison.
    label: str
    folder: str
    config: Config


def plan_runs(
    sweep: str, base: Config, table: FramesTable, seeds: int | None, only: Sequence[str], pretrained: Mapping[str, str]
) -> list[Run]:
    """Every variant with the first seed, then with the next, so that an unfinished sweep is already a comparison."""
    if pretrained and sweep != "zones":
        raise UserError("--pretrained is for the zones sweep. Use --config.model.pretrained.")
    variants = _variants(sweep, base, table)
    if only:
        names = [variant.folder for variant in variants]
        if unmatched := [pattern for pattern in only if not fnmatch.filter(names, pattern)]:
            raise UserError(f"--only {unmatched[0]} matches no run. The runs are: {', '.join(names)}.")
        variants = [run for run in variants if any(fnmatch.fnmatch(run.folder, pattern) for pattern in only)]
    if sweep == "zones":
        variants = _with_own_weights(variants, base, pretrained)
    seeds = seeds or (_DEFAULT_SEEDS if sweep == "seeds" else 1)
    return [
        Run(variant.label, f"{variant.folder}-seed{seed}", override(variant.config, {"seed": seed}))
        for seed in range(base.seed, base.seed + seeds)
        for variant in variants
    ]


def _variants(sweep: str, base: Config, table: FramesTable) -> list[Run]:
    def variant(label: str, changes: Mapping[str, Any], suffix: str = "") -> Run:
        return Run(label, label.replace(", ", "-").replace(" ", "_") + suffix, override(base, changes))

    by_driver = variant("by driver", {"data.protocol": "subject"})
    match sweep:
        case "protocols":
            folds = [
                variant(LEAVE_ONE_OUT, {"data.protocol": "leave_one_out", "data.held_out_subject": name}, _suffix(name))
                for name in sorted({row.subject for row in table.rows})
            ]
            return [variant(BY_SESSION, {"data.protocol": "session"}), by_driver, *folds]
        case "ablations":
            if base.model.network != "dpen":
                raise UserError(f"the ablations remove parts of the dpen network, not of {base.model.network}.")
            return [variant(label, changes) for label, changes in _ABLATIONS.items()]
        case "zones":
            if base.task != "zones":
                raise UserError("the zones sweep needs a zone config, such as --config zones.")
            pairs = itertools.product(_ZONE_NETWORKS, _ZONE_INPUTS)
            return [variant(f"{net}, {view}", {"model.network": net, "model.input": view}) for net, view in pairs]
        case "time_gap":
            return [variant("in time", {"data.protocol": "time"}), by_driver]
        case "seeds":
            return [variant(base.model.network, {})]
    raise UserError(f"name a sweep as the first argument: {', '.join(SWEEPS)}.")


def _suffix(subject: str) -> str:
    """A subject's name is the user's text, and must not lead out of the sweep's folder."""
    return f"-{quote(subject, safe='')}"


def _with_own_weights(variants: Sequence[Run], base: Config, given: Mapping[str, str]) -> list[Run]:
    """A pretrained base config makes every network pretrained: none falls back to random weights."""
    if unknown := given.keys() - _ZONE_NETWORKS:
        raise UserError(f"--pretrained names {min(unknown)}. Write NETWORK=WEIGHTS for {', '.join(_ZONE_NETWORKS)}.")
    weights = dict(given)
    if base.model.pretrained:
        weights = _HUB_WEIGHTS | {base.model.network: base.model.pretrained} | weights
        if missing := {run.config.model.network for run in variants} - weights.keys():
            flags = " ".join(f"--pretrained {network}=FILE" for network in sorted(missing))
            raise UserError(
                f"the config asks for ImageNet weights, so add {flags} with torchvision's files.\n"
                'Or choose runs with --only, or start all from random weights with --config.model.pretrained="".'
            )
    runs = []
    for run in variants:
        source = weights.get(run.config.model.network, "")
        label = f"{run.label}, pretrained" if source else run.label
        runs.append(Run(label, run.folder, override(run.config, {"model.pretrained": source})))
    return runs
