"""Tasks, the step, the loop and checkpoints."""
