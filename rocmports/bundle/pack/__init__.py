"""Writes a program and all that it loads as one archive."""
