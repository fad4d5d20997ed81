"""What `wide.py` measures, and the interfaces that it goes through."""
