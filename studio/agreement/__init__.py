"""Agreement between reviewers, and adjudication."""
