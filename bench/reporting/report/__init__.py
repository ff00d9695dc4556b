"""Figures and the report's page, from a run folder and from nothing else."""
