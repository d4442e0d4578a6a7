#!/usr/bin/env bash
# Writes lib_package/libtensorflow-cpu-linux-x86_64.tar.gz. Takes the flags of tf.libtensorflow.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/tf.sh"
tf_task tf.libtensorflow --cpu "$@"
