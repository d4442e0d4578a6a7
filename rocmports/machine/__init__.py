"""Looks after a machine: doctor, cleaning, and what a release's name stands for."""
