"""Slash commands that belong to no other capability."""
