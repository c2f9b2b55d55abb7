"""Tokens, values, relevance and prose: what can be read from text alone."""
