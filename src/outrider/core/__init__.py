"""Sessions and agents, and the two interfaces that extend them: features and tools."""
