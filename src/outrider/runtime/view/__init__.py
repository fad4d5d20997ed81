"""A session as people are shown it. The page and the chat both draw from here."""
