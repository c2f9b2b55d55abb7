"""The demo project: synthetic runs, written to show the ways in which an agent forgets."""

from studio.demo.scripts import transcripts

MODELS = ("demo-small", "demo-large")
"""Each one's runs make a batch. A comparison takes the first as its baseline."""

__all__ = ["MODELS", "transcripts"]
