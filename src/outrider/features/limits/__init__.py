"""The bounds that make every loop end."""
