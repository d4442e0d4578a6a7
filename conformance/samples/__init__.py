"""Runs a seeded sample of a library's own tests. This runs inside the library's image."""
