#!/usr/bin/env bash
# TensorFlow's Python tests, on the GPU. Takes the flags of tf.test.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/tf.sh"
tf_task tf.test --suite py --gpu-policy required "$@"
