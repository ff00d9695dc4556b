"""Editors and the readers of direction files. Installed as `bench_methods`."""
