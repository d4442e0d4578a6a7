"""Speed and size, each as a ratio against a baseline in the same run."""
