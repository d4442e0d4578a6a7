#!/usr/bin/env bash
# Usage: ci/nox.sh [--setup] NOX_ARGS
# Runs nox in an environment of its own. --setup first installs and starts what is missing.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
if [[ ${1:-} == --setup ]]; then
  shift
  more=()
  [[ " $* " != *" tests "* ]] || more=(g++ make cmake procps unzip) # The tests run these.
  [[ " $* " != *" lint "* ]] || more+=(gcc libc6-dev clang-format-19)
  "$here/setup.sh" "${more[@]}"
fi
# A release's sessions need no development tools. The project's own checks, the default, do.
words=" $* "
words="${words%% -- *} "
if [[ $words != *rocm-* || $words =~ [\ =](tests|e2e|lint|bench)\  ]]; then
  # shellcheck disable=SC2034 # env.sh reads it.
  with_dev_tools=yes
fi
# shellcheck disable=SC2034 # env.sh reads it.
with_own_help=yes
source "$here/env.sh"
exec "$venv/bin/rocm-ports-nox" --noxfile "$root/noxfile.py" "$@"
