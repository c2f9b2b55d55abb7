"""From the spans of a trace to one conversation."""
