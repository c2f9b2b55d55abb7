"""Two attempts, or two replays, side by side."""
