"""Replaying runs, and a project's memory settings."""
