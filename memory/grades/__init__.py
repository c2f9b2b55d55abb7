"""Graders' reports, and what they say of each run."""
