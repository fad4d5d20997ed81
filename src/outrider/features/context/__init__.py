"""What a project tells its agents: instruction files and path-scoped rules."""
