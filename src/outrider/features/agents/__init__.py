"""The tools that start subagents."""
