"""Judging a run from its page."""
