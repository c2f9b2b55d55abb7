"""A project's charts."""
