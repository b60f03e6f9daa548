"""Several training runs that end in one comparison table."""

SWEEPS = ("protocols", "ablations", "zones", "time_gap", "seeds")
