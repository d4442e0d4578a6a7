"""Checks, with no GPU, that programs and libraries would load on the wanted targets."""
