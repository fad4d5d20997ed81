"""Finding the secrets of a project, and putting placeholders in their place."""
