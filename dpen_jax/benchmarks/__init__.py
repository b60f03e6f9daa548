"""Timings of the training step, of inference, and of whole commands."""

# What `benchmark commands` times.
CASES = (
    *("help", "simulate", "prepare", "describe", "records", "evaluate", "train", "sweep", "report", "export"),
    *("predict", "predict_zones", "predict_gaze", "predict_overlay"),
)
