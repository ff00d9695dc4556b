"""Read editors from files: direction files, trained folders and the authors' experiments."""
