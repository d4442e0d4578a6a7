"""Learns how to call a Makefile so that it builds for HIP, and what there is to run."""
