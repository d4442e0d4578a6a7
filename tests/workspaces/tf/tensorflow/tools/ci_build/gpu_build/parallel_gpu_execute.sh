#!/bin/bash
# As upstream's does, it takes a free slot in /var/lock, never waits for one, and picks the GPU.
mkdir -p /var/lock
for slot in $(seq 0 $((TF_GPU_COUNT * TF_TESTS_PER_GPU - 1))); do
  exec 9>"/var/lock/gpulock$slot" || exit 1
  if flock -n 9; then HIP_VISIBLE_DEVICES=$((slot % TF_GPU_COUNT)) exec "$@"; fi
done
echo "No GPU is free."
exit 1
