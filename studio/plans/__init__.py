"""Measuring plan decay."""
