"""A run on this machine: selecting cells, executing them, recording them and resuming."""
