#!/usr/bin/env bash
# Usage: BUILD_ENVIRONMENT=py3.10-clang-rocm7.2-ubuntu24.04 ci/caffe2_build.sh [FLAGS]
# Builds and audits Caffe2. It needs no GPU. The name may be the first argument.
set -euo pipefail
if [[ ${1:--} != -* ]]; then
  BUILD_ENVIRONMENT=$1
  shift
fi
if [[ -z ${BUILD_ENVIRONMENT:-} ]]; then
  echo "error: BUILD_ENVIRONMENT is not set. Set it like py3.10-clang-rocm7.2-ubuntu24.04." >&2
  exit 2
fi
source "$(dirname "$(readlink -f "$0")")/env.sh"
rocm_ports caffe2.ci "$BUILD_ENVIRONMENT" --stage build "$@"
