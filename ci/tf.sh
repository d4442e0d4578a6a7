# Sourced by TensorFlow's scripts: finds the checkout, and ROCm where there is no engine.
# shellcheck shell=bash
if [[ $(uname -s) != Linux ]]; then
  echo "error: TensorFlow is built only on Linux; macOS and Windows are not supported." >&2
  exit 2
fi
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/env.sh"

# XLA's own tree counts, unless it is the copy inside TensorFlow.
is_xla() { [[ -d $1/xla && -d $1/build_tools && $1 != */third_party/xla ]]; }
is_checkout() {
  [[ -e $1/WORKSPACE || -e $1/MODULE.bazel ]] && { [[ -d $1/tensorflow ]] || is_xla "$1"; }
}

# The checkout that WORKSPACE is, else the one that holds the current folder, else none.
checkout=${WORKSPACE:-$PWD}
is_checkout "$checkout" || checkout=$PWD
while [[ $checkout != / ]] && ! is_checkout "$checkout"; do checkout=$(dirname "$checkout"); done
is_checkout "$checkout" || checkout=

# Runs a task on the checkout, unless the arguments ask for a wheel. Flags override all of this.
tf_task() {
  local prefix=${ROCM_PATH:-/opt/rocm}
  local named=${ROCMPORTS_SOURCE:-}${ROCMPORTS_WHEEL:-}
  if [[ -z $named && ! " $* " =~ \ --(source|prebuilt|wheel|help)[\ =] ]]; then
    if [[ -n $checkout ]]; then
      export ROCMPORTS_SOURCE=$checkout
    elif [[ -n ${WORKSPACE:-} && -z ${ROCMPORTS_REF:-} && ! " $* " =~ \ --ref[\ =] ]]; then
      echo "error: WORKSPACE, $WORKSPACE, is not a checkout of TensorFlow or XLA." \
        "Correct it, or pass --source, --ref or --prebuilt." >&2
      exit 2
    fi
  fi
  [[ -d $prefix || ! -x /usr/bin/hipcc ]] || prefix=/usr
  if [[ -d $prefix && -z $(command -v docker podman apptainer) ]]; then
    export ROCMPORTS_ROCM_PATH=${ROCMPORTS_ROCM_PATH:-$prefix}
  fi
  rocm_ports "$@"
}
