"""Confining processes and file writes to what a policy allows."""
