#!/usr/bin/env bash
# Writes lib_package/libtensorflow-rocm-linux-x86_64.tar.gz. Takes the flags of tf.libtensorflow.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/tf.sh"
[[ " $* " =~ \ --rocm[\ =] ]] || set -- "$@" --rocm
tf_task tf.libtensorflow "$@"
