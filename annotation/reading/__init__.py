"""Giving a run to a model, and checking what it says against the run."""
