"""Fields by which a dialect tells how an entry stands to those before it."""

JOINS = "cuebook:joins"
"""The entry is more of the reply before it, if nobody else has spoken since."""

OPEN = "cuebook:open"
"""The reply goes on in the next entry, if that is the agent's too."""

WHOLE = "cuebook:whole"
"""The entry was made of a bare string, so a mapping has nothing to look for in it."""

STANDING = "cuebook:standing"
"""Instructions that the log repeats with every request. They count when they change."""
