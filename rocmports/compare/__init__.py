"""Runs the same cells on several releases or commits: qualify and bisect."""
