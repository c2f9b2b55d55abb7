"""The chat client: one model on an OpenAI-compatible server, with its cache and limits."""
