"""What is in a road scene: objects and class masks."""
