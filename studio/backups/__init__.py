"""Everything in one archive, and back into an empty home on either database."""
