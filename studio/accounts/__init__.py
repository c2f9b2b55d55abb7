"""Signing in, by link, password or token."""
