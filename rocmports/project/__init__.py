"""A user's project: its ports in YAML or Python, and `init`, which writes the first one."""
