"""Which model serves a request, what takes over when it fails, and what it costs."""
