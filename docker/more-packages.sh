#!/bin/sh
# Leaves exactly the packages and versions that `apt-install "$@"` would leave in the image below,
# whose dpkg status lies beside this script. If it cannot, it fails.
set -eu
export LC_ALL=C
cd "${0%/*}"

installed() {
  dpkg-query -Wf '${db:Status-Status} ${Package}=${Version}\n' "$@" | sed -n 's/^installed //p' | sort
}
names() { cut -d= -f1 "$1" | sort; }

installed --admindir=. >below
: >plan
if [ "$(installed --admindir=. "$@" 2>/dev/null | wc -l)" -lt $# ]; then
  apt-install --simulate -o "Dir::State::status=$PWD/status" "$@" >plan ||
    { cat plan && exit 1; }
fi
# Turning to Debian's snapshot changes the packages below, so the plan would not hold.
[ -f snapshot ] || [ ! -f /etc/rocmports/snapshot ]

awk 'FILENAME == "below" { split($0, part, "="); version[part[1]] = part[2]; next }
     $1 == "Remv" { delete version[$2] }
     $1 == "Inst" { version[$2] = substr($3 ~ /^\[/ ? $4 : $3, 2) }
     END { for (name in version) print name "=" version[name] }' below plan | sort >wanted
installed >present
names wanted >wanted-names
comm -13 present wanted >changes
# shellcheck disable=SC2046
apt-install $(cat changes) $(names present | comm -23 - wanted-names | sed 's/$/-/')

# Only what was asked for counts as installed by hand.
{ names below && printf '%s\n' "$@" | cut -d= -f1; } | sort >kept
comm -23 wanted-names kept | xargs -r apt-mark auto >/dev/null
printf '%s\n' "$@" | cut -d= -f1 | sort | comm -12 - wanted-names | xargs -r apt-mark manual >/dev/null
installed | cmp - wanted
