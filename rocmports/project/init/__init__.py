"""The task `init`, which writes a first port for the project in a folder."""
