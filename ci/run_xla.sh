#!/usr/bin/env bash
# XLA's tests, on the GPU. Takes the flags of tf.test.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/tf.sh"
ROCMPORTS_GPU_POLICY=required tf_task tf.test --suite xla "$@"
