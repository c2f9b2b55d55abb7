"""One reader for each log format. `memory.formats.registry` lists them."""
