"""Attribute, pose and identity networks, and the sets made of them. Installed as `bench_predictors`."""
