"""The figures and their intervals, as pure functions of arrays."""
