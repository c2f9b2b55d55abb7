"""A run's text as HTML. All of it is escaped, and the only markup is that written here."""
