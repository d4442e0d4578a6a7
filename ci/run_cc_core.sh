#!/usr/bin/env bash
# TensorFlow's C++ tests, on the GPU. Takes the flags of tf.test.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/tf.sh"
tf_task tf.test --suite cc --gpu-policy required "$@"
