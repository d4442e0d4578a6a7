"""Settings, selection, cells and the step graph. Nothing here has side effects."""
