"""Rendered drives with exact ground truth."""
