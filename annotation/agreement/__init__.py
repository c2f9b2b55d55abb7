"""How far reviewers agree. Only `reading` touches the database."""
