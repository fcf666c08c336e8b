"""What passes along the pipeline: frames, windows, people and crops."""
