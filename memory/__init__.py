"""What happened in a run, and what memory does about it."""
