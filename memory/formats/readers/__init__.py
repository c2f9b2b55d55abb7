"""One reader for each log format. `memory.formats.table` lists them."""
