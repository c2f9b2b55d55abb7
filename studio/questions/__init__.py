"""Asking a question of many runs, and reading and correcting the answers."""
