"""How the attribute head of `compact` is taught and fitted."""
