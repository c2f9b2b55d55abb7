"""The database: projects, members, runs, replays and search."""
