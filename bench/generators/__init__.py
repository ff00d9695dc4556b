"""The built-in generators. The harness finds them through entry points, like any other."""
