"""What memory keeps of a run, and the requests that it makes of an engine."""
