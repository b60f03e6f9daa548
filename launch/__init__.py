"""Starts training on GPUs, SLURM, Cloud TPU and GKE. Run from a checkout: python -m launch.<name>."""
