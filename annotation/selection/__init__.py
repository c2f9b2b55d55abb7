"""The run filter, which lists, queues, charts and datasets share."""
