"""Notices the filler comments that an edit adds, and the comments that it drops."""
