"""The Python process beside dsh, where every decision is made."""
