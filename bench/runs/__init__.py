"""The run folder: its format, and how it is read, written and compared."""
