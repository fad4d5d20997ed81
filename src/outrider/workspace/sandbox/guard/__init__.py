"""The supervisor's answers to the system calls that a seccomp filter hands to it.

The supervisor imports this as a top-level package, without Outrider, so it imports little:
not even pathlib.
"""
