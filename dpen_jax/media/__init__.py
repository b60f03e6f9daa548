"""Images, timestamped video and sound, in and out."""
