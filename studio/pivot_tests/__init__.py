"""Pivot tests: their job, pages and routes."""
