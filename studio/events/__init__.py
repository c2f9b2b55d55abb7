"""A memory event's dialog, and the model calls behind it."""
