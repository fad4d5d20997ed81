"""Session state, the ledger and run history, in one SQLite database."""
