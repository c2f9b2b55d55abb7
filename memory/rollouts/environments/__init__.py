"""The worlds that an agent acts in."""
