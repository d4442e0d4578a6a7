"""ELF closures, fat binaries, audits and archives."""
