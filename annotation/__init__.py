"""What people say about runs: labels, queues, agreement, suggestions and datasets."""
