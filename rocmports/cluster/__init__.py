"""Spreads a plan over Slurm or a CI system, and merges the parts' results."""
