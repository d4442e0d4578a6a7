"""SuperBench, and the benchmark programs that it drives."""
