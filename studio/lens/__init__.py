"""The run page's Memory and Context panels."""
