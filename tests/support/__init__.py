"""Builders, servers and paths that tests share."""
