"""`outrider chat`: a conversation in the terminal's own scrollback."""
