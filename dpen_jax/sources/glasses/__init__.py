"""What eye-tracking glasses export, as gaze on the clock and in the pixels of their own video."""
