"""Reads agent logs into transcripts, recognising each format by its content.

`reading` walks what was given (`disk`, `sources`), cuts each file into JSON records (`records`)
and hands them to the reader that recognises them (`table`, `readers/`).
"""

from memory.formats.reading import read_path, read_paths, read_sources
from memory.formats.results import Found, Rejected, Skipped

__all__ = ["Found", "Rejected", "Skipped", "read_path", "read_paths", "read_sources"]
