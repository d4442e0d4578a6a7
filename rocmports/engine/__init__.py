"""Runs steps: containers, the host, downloads, checkouts and GPU leases."""
