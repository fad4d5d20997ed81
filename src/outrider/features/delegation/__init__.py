"""Handing tasks to outside agents, such as opencode, over the Agent Client Protocol."""
