#!/bin/sh
# Installs packages that only Debian's OTHER_SUITES have, built for the HIP that the image holds.
# Once ARCHIVE has moved on to another HIP, they come from the release's snapshot.
set -eu
# shellcheck disable=SC1091
. /etc/rocmports/debian-release # ROCM_VERSION and SNAPSHOT
sources=/etc/apt/sources.list.d/other-suites.list
pins=/etc/apt/preferences.d/other-suites

install_from() {
  archive=$1
  shift
  for suite in $OTHER_SUITES; do
    echo "deb $archive $suite main"
  done >"$sources"
  apt-install "$@"
}

{
  # Of the pins that name a package, the first that matches counts.
  printf 'Package: libamdhip64*\nPin: version %s\nPin-Priority: %s\n\n' "$ROCM_VERSION*" 1001 '*' -1
  # shellcheck disable=SC2086
  printf 'Package: *\nPin: release n=%s\nPin-Priority: 100\n\n' $OTHER_SUITES
} >"$pins"
install_from "$ARCHIVE" "$@" ||
  { [ -n "$SNAPSHOT" ] && install_from "[check-valid-until=no] $SNAPSHOT" "$@"; }
rm "$sources" "$pins"
