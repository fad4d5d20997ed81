"""Turns the events of the host's agent loop into calls of the features' hooks."""
