"""The tasks, by subject. Each imports its workflow only when it runs, to keep listing fast."""
