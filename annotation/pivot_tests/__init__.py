"""Sampling an agent's next action at a pivot, with its reminder and without. Nothing is run."""
