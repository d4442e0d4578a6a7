# Sourced by TensorFlow's scripts: finds the checkout, and ROCm where there is no engine.
# shellcheck shell=bash
if [[ $(uname -s) != Linux ]]; then
  echo "error: TensorFlow is built only on Linux; macOS and Windows are not offered." >&2
  exit 2
fi
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/env.sh"

is_checkout() { [[ -d $1/tensorflow && (-e $1/WORKSPACE || -e $1/MODULE.bazel) ]]; }

# WORKSPACE, else the checkout that holds the current folder, else that folder.
workspace=${WORKSPACE:-$PWD}
if [[ -z ${WORKSPACE:-} ]]; then
  while [[ $workspace != / ]] && ! is_checkout "$workspace"; do workspace=$(dirname "$workspace"); done
  is_checkout "$workspace" || workspace=$PWD
fi

# Runs a task on the checkout, unless the arguments ask for a wheel. Flags override all of this.
tf_task() {
  local prefix=${ROCM_PATH:-/opt/rocm}
  if is_checkout "$workspace" && [[ ! " $* " =~ \ --(prebuilt|wheel)[\ =] ]]; then
    export ROCMPORTS_SOURCE=${ROCMPORTS_SOURCE:-$workspace}
  fi
  [[ -d $prefix || ! -x /usr/bin/hipcc ]] || prefix=/usr
  if [[ -d $prefix && -z $(command -v docker podman apptainer) ]]; then
    export ROCMPORTS_ROCM_PATH=${ROCMPORTS_ROCM_PATH:-$prefix}
  fi
  rocm_ports "$@"
}
