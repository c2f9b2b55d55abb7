"""Suggested pivots: the turns of a run, ranked by how likely each is to have decided it."""
