"""The demo project: synthetic runs, written to show the ways in which an agent forgets."""

from studio.demo.scripts import transcripts

__all__ = ["transcripts"]
