"""Removing credentials and e-mail addresses from what leaves Cuebook: exports and prompts."""
