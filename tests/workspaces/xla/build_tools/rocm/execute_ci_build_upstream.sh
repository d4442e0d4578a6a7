#!/usr/bin/env bash
EXCLUDED_TESTS=(
    "Toy.Numa"    # Fails on the CI's machines
)
