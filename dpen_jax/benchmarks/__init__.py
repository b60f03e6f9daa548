"""Timings of the training step, of inference, and of whole commands."""
