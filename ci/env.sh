# Sourced by the scripts beside it: makes the project's Python environment once, and names it.
# shellcheck shell=bash
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
venv=${ROCM_PORTS_VENV:-$root/.venv}

make_venv() {
  local wanted
  wanted="$root $(cksum <"$root/pyproject.toml")"
  flock 9
  [[ $(cat "$venv/made-from" 2>/dev/null) != "$wanted" ]] || return 0
  echo "Installing rocm-ports into $venv" >&2
  python3 -m venv "$venv" && "$venv/bin/python" -m pip install --quiet --editable "${root}[dev]" &&
    echo "$wanted" >"$venv/made-from"
}

make_venv 9<"$root/ci/env.sh" >&2 || {
  echo "error: could not make $venv. It needs Python 3.10 or later with venv (ci/setup.sh" \
    "installs that) and a writable folder (ROCM_PORTS_VENV names another)." >&2
  exit 3
}

rocm_ports() { exec "$venv/bin/rocm-ports" "$@"; }
