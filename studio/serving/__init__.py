"""The processes that `serve` and `worker` start."""
