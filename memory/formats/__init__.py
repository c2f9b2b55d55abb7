"""Reads agent logs into transcripts, recognising each format by its content.

`paths` walks what was given, `memory.files` cuts each file into JSON records, and `dispatch` hands
them to the reader that recognises them (`registry`, `readers/`), and `accounting` checks that
the reader lost no conversation.
"""

from memory.files.results import Found, Rejected, Skipped
from memory.formats.mappings import Mapping, parse_mapping
from memory.formats.paths import read_path, read_paths, read_sources

__all__ = [
    "Found",
    "Mapping",
    "Rejected",
    "Skipped",
    "parse_mapping",
    "read_path",
    "read_paths",
    "read_sources",
]
