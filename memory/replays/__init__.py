"""What memory would have done in a recorded run."""
