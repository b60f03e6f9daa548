"""From a video or a frames table to a track."""
