"""Commands that run at points of a turn, with Claude Code's JSON and exit codes."""
