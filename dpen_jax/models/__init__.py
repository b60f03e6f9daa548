"""Flax NNX networks, pretrained weights and the bundle."""
