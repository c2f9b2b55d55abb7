"""The grid of tasks, and the comparison of two batches."""
