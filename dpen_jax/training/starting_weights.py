"""The weights that a run starts from: random, ImageNet's, or another bundle's."""

import logging

from flax import nnx

from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.models.bundle import Bundle
from dpen_jax.models.layers import Layers
from dpen_jax.models.networks import NetworkFunction, Weights, build_network, named_arrays
from dpen_jax.models.pretrained import load_pretrained

_log = logging.getLogger(__name__)
_ZONE_OUTPUT_LAYER = "head.output."


def starting_weights(config: Config, zones: tuple[str, ...]) -> Weights:
    network = build_network(config.model, len(zones), Layers(seed=config.seed))
    if config.model.pretrained and not config.train.start_from:
        load_pretrained(network, config.model.pretrained)
    weights = named_arrays(nnx.state(network))
    if not config.train.start_from:
        return weights
    bundle = Bundle.load(config.train.start_from)
    inherited = dict(bundle.weights)
    if bundle.zones != zones:
        _log.info("%s has other zones, so the output layer starts afresh.", config.train.start_from)
        inherited |= {name: value for name, value in weights.items() if name.startswith(_ZONE_OUTPUT_LAYER)}
    if NetworkFunction(network, training=True).misfits(inherited) or inherited.keys() != weights.keys():
        theirs = [
            f"{k}={v}" for k, v in bundle.config.flat().items() if k.startswith("model.") and config.flat()[k] != v
        ]
        raise UserError(f"{config.train.start_from} holds another network. It has {', '.join(theirs)}.")
    return inherited
