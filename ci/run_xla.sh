#!/usr/bin/env bash
# XLA's tests, on the GPU. Takes the flags of tf.test.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/tf.sh"
tf_task tf.test --suite xla --gpu-policy required "$@"
