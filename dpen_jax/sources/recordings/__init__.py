"""Raw recordings of a study: three videos and a gaze export for each session."""
