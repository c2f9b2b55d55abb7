"""Reading messages, in any provider's or framework's dialect, into turns."""
