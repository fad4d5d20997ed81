"""The settings files of Claude Code, opencode and Codex, and the trust that a project's need."""
