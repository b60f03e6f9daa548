"""Metrics, baselines and comparisons."""
