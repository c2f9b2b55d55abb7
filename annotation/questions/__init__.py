"""Something asked of every run in a filter, and answered by a model or by people."""
