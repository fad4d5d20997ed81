"""Plans on disk: where they are saved, which one to work on, and how far it has got."""
