"""From a track to glances, measures and events, in plain NumPy."""
