"""Roles, categories, skills, commands and notices: Markdown files and their loaders."""
