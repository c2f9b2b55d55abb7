"""Reads agent logs into transcripts, recognising each format by its content.

`paths` walks what was given, `memory.files` cuts each file into JSON records, and `dispatch` hands
them to the reader that recognises them (`registry`, `readers/`).
"""

from memory.files.results import Found, Rejected, Skipped
from memory.formats.paths import read_path, read_paths, read_sources

__all__ = ["Found", "Rejected", "Skipped", "read_path", "read_paths", "read_sources"]
