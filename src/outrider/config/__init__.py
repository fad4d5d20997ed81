"""Settings: their schema, their layers, and changing them on disk."""
