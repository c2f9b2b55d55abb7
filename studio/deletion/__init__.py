"""Deleting a run or a project for good: its rows, its words in the index, and its files."""
