"""Models by server or by request files, with their cached replies and what jobs spend on them."""
