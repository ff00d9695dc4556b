"""Find, download and safely read the files that hold weights."""
