"""Review queues."""
