"""ROCm versions, GPU targets, the release table, channels and GPU detection."""
