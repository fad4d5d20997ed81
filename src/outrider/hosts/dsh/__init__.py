"""Everything that knows the shapes of dsh: its profiles, its process and the bridge."""
