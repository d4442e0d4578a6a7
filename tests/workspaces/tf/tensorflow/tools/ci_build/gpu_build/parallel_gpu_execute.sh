#!/bin/bash
# As upstream's does, it takes a free slot and never waits for one.
for slot in $(seq $((TF_GPU_COUNT * TF_TESTS_PER_GPU))); do
  exec 9>"/tmp/slot$slot"
  if flock -n 9; then exec "$@"; fi
done
echo "No GPU is free."
exit 1
