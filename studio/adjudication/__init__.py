"""Settling what reviewers disagree on."""
