"""Django's PostgreSQL backend, for a pool that recovers at once from a restart."""
