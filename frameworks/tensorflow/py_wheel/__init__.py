"""The suite `py-wheel`: a checkout's Python tests, run on an installed wheel with no Bazel."""
