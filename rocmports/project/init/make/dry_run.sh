# Usage: PREFIX make WORDS... It keeps what make would do, and what it knows, in files at PREFIX.
prefix=$1
shift
mkdir -p "${prefix%/*}"
export LC_ALL=C
# With --always-make, a rule for an included file that calls make again would never end.
"$@" --just-print --no-print-directory >"$prefix.commands" 2>"$prefix.errors" &&
  : >"$prefix.errors"
# The environment may hold secrets.
"$@" --just-print --print-data-base 2>/dev/null |
  sed '/^# environment/{N;d;}' >"$prefix.database"
tr -s ' \t;&|()' '\n' <"$prefix.commands" | sort -u | while read -r word; do
  command -v -- "$word" >/dev/null 2>&1 || printf '%s\n' "$word"
done >"$prefix.unknown"
