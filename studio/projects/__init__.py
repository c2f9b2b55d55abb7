"""The home page, and a project's list of runs."""
