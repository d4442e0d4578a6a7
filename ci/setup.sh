#!/usr/bin/env bash
# Installs and starts what rocm-ports needs on Debian or Ubuntu. Arguments name more packages.
set -euo pipefail

say() { echo "setup: $*" >&2; }
fail() { say "$*"; exit 3; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
engine_works() { docker info &>/dev/null; }
PATH=$PATH:/usr/sbin

missing=()
start=
if ! engine_works && { command -v dockerd >/dev/null || ! podman info &>/dev/null; }; then
  [[ $(docker info 2>&1) != *"permission denied"* ]] ||
    fail "Docker runs, but you may not use it. Run 'sudo usermod -aG docker $(id -un)' and log in again."
  [[ ${DOCKER_HOST:-} == "" ]] || fail "DOCKER_HOST=$DOCKER_HOST does not answer. Start it, or unset it."
  start=yes
  command -v dockerd >/dev/null || missing+=(docker.io)
  command -v docker >/dev/null || ! apt-cache show docker-cli &>/dev/null || missing+=(docker-cli)
fi
command -v mmdebstrap >/dev/null || missing+=(mmdebstrap)
command -v git >/dev/null || missing+=(git)
[[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || missing+=(debian-archive-keyring)
python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
for package; do
  [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done

((${#missing[@]} == 0)) || say "will install ${missing[*]}"
[[ -z $start ]] || say "will start Docker"

if ((${#missing[@]})); then
  command -v apt-get >/dev/null || fail "this is not Debian or Ubuntu. Install ${missing[*]} yourself."
  # One unreachable third-party source must not stop packages that come from the distribution.
  as_root apt-get update -qq >&2 || say "some package lists could not be updated"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 || fail "apt-get could not install ${missing[*]}"
fi

[[ -n $start ]] || exit 0
if [[ -d /run/systemd/system ]]; then
  log="journalctl -u docker"
  as_root systemctl start docker
else
  log=/var/log/rocm-ports-dockerd.log
  say "no service manager: starting dockerd without a bridge or firewall rules, logging to $log"
  as_root sh -c 'setsid -f dockerd --iptables=false --bridge=none --ip-forward=false \
    --ip-masq=false </dev/null >>"$0" 2>&1' "$log"
fi
for _ in {1..120}; do
  engine_works && exit 0
  ! as_root docker info &>/dev/null || engine_works ||
    fail "Docker is up. Run 'sudo usermod -aG docker $(id -un)', log in again and repeat this command."
  sleep 0.5
done
fail "Docker did not start; see $log"
