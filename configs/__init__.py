"""One short file for each experiment. `--config NAME` finds them by name."""
