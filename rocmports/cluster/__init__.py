"""Spreads cells over machines: Slurm and CI matrices."""
