"""Opening a conversation the way dsh's minimal preset does, whichever host runs it."""
