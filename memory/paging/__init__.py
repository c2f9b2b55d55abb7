"""State-adaptive memory (SAM): pages, their cues, and recalls."""
