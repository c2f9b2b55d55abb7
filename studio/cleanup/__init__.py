"""Removing the files and traces that deleted rows leave behind."""
