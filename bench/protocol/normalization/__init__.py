"""Find the amount at which each edit has the same strength."""
