# ccache runs each preprocessor through this script, and hashes the text that comes out.
# That text is not all that decides an object, so the script adds a digest of every file that was
# read. It fails if the compiler may read more files later, and ccache then compiles with no cache.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# An older ccache reads the text from standard output, and a newer one names a file.
text=$scratch/printed
before=
for word; do
  [ "$before" != -o ] || text=$word
  before=$word
done
"$@" >"$scratch/printed"
shift
export LC_ALL=C

# A line marker with the flag 1 enters a header, and the first with no flag names the source.
grep -a '^# [01] "[^<]' "$text" | sed -n -e '1s/"$/" 1/' -e 's/^# . "\(.*\)" 1[ 34]*$/\1/p' |
  sort -u >"$scratch/names"
[ -s "$scratch/names" ] || exit 1
tr '\n' '\0' <"$scratch/names" | xargs -0 cat -- >"$scratch/sources"

if grep -aEiq '(^|[^[:alnum:]_]|\\[nt])\.inc(lude|bin)([[:space:]]|\\t)*\\?"' "$text" ||
  grep -aEq '^[[:space:]]*#[[:space:]]*embed' "$scratch/sources"; then
  exit 1
fi
# A flag may name a file that the compiler reads later. A header that was read is no such file.
for word; do
  file=${word##*[=,]}
  case $word in
    "$text" | -D*) ;;
    *.bc | -fplugin* | -fpass-plugin*) exit 1 ;;
    *) [ ! -f "$file" ] || grep -Fq -- "${file##*/}" "$scratch/names" || exit 1 ;;
  esac
done

echo "/* $(sha256sum <"$scratch/sources") */" >>"$text"
cat "$scratch/printed"
