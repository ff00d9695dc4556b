"""Find the index that controls each attribute."""
