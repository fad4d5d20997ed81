"""Outrider without Node: the real sidecar code on a stand-in for dsh, in the test's own process."""
