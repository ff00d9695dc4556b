"""`clip`: attributes that are described in words, for a generator of anything."""
