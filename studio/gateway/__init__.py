"""The live gateway: an OpenAI-compatible address that records a run and gives it memory."""
