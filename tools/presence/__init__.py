"""Fit and measure the head by which `compact` tells a face from a ruin."""
