"""The engine that asks a language model, through any OpenAI-compatible server."""

from memory.engines.model.engine import ModelEngine

__all__ = ["ModelEngine"]
