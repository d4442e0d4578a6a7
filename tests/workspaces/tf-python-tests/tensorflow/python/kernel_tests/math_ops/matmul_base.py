"""A helper of tests, in a package that the wheel lacks."""

LEFT, RIGHT = [[1, 2], [3, 4]], [[5, 6], [7, 8]]
