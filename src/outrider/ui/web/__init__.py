"""The sidecar of dsh's web UI: what the page shows, and what it may ask for."""
