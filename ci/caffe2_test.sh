#!/usr/bin/env bash
# Usage: BUILD_ENVIRONMENT=py3.10-clang-rocm7.2-ubuntu24.04 ci/caffe2_test.sh [FLAGS]
# Runs Caffe2's suites, and fails before any build if there is no GPU. The name may be the first argument.
set -euo pipefail
if [[ ${1:--} != -* ]]; then
  BUILD_ENVIRONMENT=$1
  shift
fi
if [[ -z ${BUILD_ENVIRONMENT:-} ]]; then
  echo "error: BUILD_ENVIRONMENT is not set. Set it like py3.10-clang-rocm7.2-ubuntu24.04." >&2
  exit 2
fi
[[ " $*" == *" --gpu-policy"* ]] || set -- --gpu-policy required "$@"
source "$(dirname "$(readlink -f "$0")")/env.sh"
rocm_ports caffe2.ci "$BUILD_ENVIRONMENT" --stage test "$@"
