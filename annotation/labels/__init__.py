"""Reading, checking and saving labels."""
