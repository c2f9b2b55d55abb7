"""The configured models, with their cached replies and what jobs spend on them."""
