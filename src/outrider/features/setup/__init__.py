"""A project's set-up for other tools: what of it applies, and what the user has trusted."""
