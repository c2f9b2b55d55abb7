"""Why runs failed, and what a project decides about grading."""
