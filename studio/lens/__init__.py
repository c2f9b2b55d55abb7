"""The run page's Memory and Context panels, and whether memory is a project's problem."""
