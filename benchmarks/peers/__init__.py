"""Cuebook beside Phoenix, Label Studio, Inspect and Potato: `python -m benchmarks.peers`."""
