"""Comparing policies by the values that they keep in view."""
