"""Solo mode: a lead without files or shell directs four subagents."""
