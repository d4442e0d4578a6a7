#!/usr/bin/env bash
# Usage: ci/nox.sh [--setup] NOX_ARGS
# Runs nox in an environment of its own. --setup first installs and starts what is missing.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

# What each of the project's own checks runs, beside Docker.
install_tools_of() {
  case $1 in
    lint) "$here/setup.sh" gcc libc6-dev clang-format-19 ;;
    tests) "$here/setup.sh" g++ make cmake ninja-build strace procps unzip ;;
    e2e)
      install_tools_of tests
      "$here/setup.sh" libgtest-dev chromium chromium-driver
      ;;
    engines)
      "$here/setup.sh" podman runc uidmap fuse-overlayfs
      "$here/install-buildkit-docker.sh"
      ;;
    e2e-all)
      install_tools_of e2e
      "$here/setup.sh" pkg-config gnupg podman runc uidmap fuse-overlayfs
      "$here/install-cluster-tools.sh"
      "$here/install-windows-tools.sh"
      ;;
  esac
}

if [[ ${1:-} == --setup ]]; then
  shift
  "$here/setup.sh"
  for word; do install_tools_of "$word"; done
fi
# A release's sessions need no development tools. The project's own checks, the default, do.
words=" $* "
words="${words%% -- *} "
if [[ $words != *rocm-* || $words =~ [\ =](tests|e2e|e2e-all|engines|lint|bench)\  ]]; then
  # shellcheck disable=SC2034 # env.sh reads it.
  with_dev_tools=yes
fi
# shellcheck disable=SC2034 # env.sh reads it.
with_own_help=yes
source "$here/env.sh"
exec "$venv/bin/rocm-ports-nox" --noxfile "$root/noxfile.py" "$@"
