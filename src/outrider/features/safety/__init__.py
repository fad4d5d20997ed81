"""Guards on what agents do, beyond the sandbox."""
