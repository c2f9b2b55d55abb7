"""Queues hand each run or recall to a set number of reviewers."""
