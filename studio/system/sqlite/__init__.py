"""Django's SQLite backend, with fair turns at writing."""
