#!/usr/bin/env bash
# Installs what the cluster tests run: Slurm, munge, a registry, Apptainer and actionlint.
# The last two come from conda-forge, so micromamba must be on PATH. It starts no service itself.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
prefix=/opt/rocm-ports-tools
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Debian's python3 is for the tests that run as another user, to whom this one's may be closed.
"$here/setup.sh" slurmctld slurmd slurm-client munge docker-registry shellcheck python3

for tool in apptainer actionlint; do
  command -v "$tool" >/dev/null && continue
  if [[ ! -x $prefix/bin/$tool ]]; then
    micromamba=$(command -v micromamba) || {
      echo "setup: $tool is missing. Install it, or micromamba to fetch it with." >&2
      exit 3
    }
    as_root "$micromamba" create --yes --quiet --prefix "$prefix" --override-channels \
      --channel conda-forge apptainer actionlint >&2
  fi
  # A script and not a link: Apptainer finds its helpers on PATH.
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nPATH=$PATH:%s/bin exec %s/bin/%s "$@"\n' "$prefix" "$prefix" "$tool" |
    as_root tee "/usr/local/bin/$tool" >/dev/null
  as_root chmod 755 "/usr/local/bin/$tool"
done
