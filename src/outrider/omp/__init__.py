"""The sidecar of the Oh My Pi extension: anchoring for a host that is not dsh."""
