"""Find where a driver looks: point of gaze (DPEN) and gaze zones, in JAX."""

__version__ = "0.1.0"
