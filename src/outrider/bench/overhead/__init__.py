"""What a harness adds, in tokens and time, measured against a scripted model."""
