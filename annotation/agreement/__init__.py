"""How far reviewers agree. The statistics need no database."""
