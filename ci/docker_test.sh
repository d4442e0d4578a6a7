#!/usr/bin/env bash
# Usage: ci/docker_test.sh rocm|cpu TAG WHEEL [flags of tf.test]
# Installs a wheel in a clean image, which it names TAG, and tries it there.
set -euo pipefail
usage() { echo "usage: $0 rocm|cpu TAG WHEEL [flags of tf.test]" >&2 && exit 2; }
source "$(dirname "$(readlink -f "$0")")/tf.sh"

[[ $# -ge 3 ]] || usage
case ${1,,} in
  rocm) policy=required suites=smoke,smoke-gpu ;;
  cpu) policy=off suites=smoke ;;
  *) usage ;;
esac
export ROCMPORTS_GPU_POLICY=$policy
flags=(--prebuilt "--wheel=$3" "${@:4}")

# tf.exec names the image. It runs no test, so it does not take these flags.
of_tests='^--(suite|select|skip|test|expected-failures|baseline|threshold|fail-on|out|timeout)(=|$)'
for_exec=()
for ((i = 0; i < ${#flags[@]}; i++)); do
  if [[ ! ${flags[i]} =~ $of_tests ]]; then
    for_exec+=("${flags[i]}")
  elif [[ ${flags[i]} != *=* ]]; then
    i=$((i + 1)) # Skip its value too.
  fi
done
(rocm_ports tf.exec "${for_exec[@]}" "--image-tag=$2" -- true)
rocm_ports tf.test "${flags[@]}" --suite "$suites"
