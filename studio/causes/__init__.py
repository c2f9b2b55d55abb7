"""The pages of causes, the job that has a model group them, and the report."""
