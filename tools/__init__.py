"""Recipes that rebuild the shipped weights, and the measurements behind the docs."""
