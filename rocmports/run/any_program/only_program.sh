#!/bin/sh
# Usage: only_program.sh FOLDER [PROGRAM] [ARGUMENTS]
# Starts the named program of an unpacked archive or, if none is named, the only one that it has.
folder=$1
shift
for program in "$folder/${1-}" "$folder/bin/${1-}"; do
  if [ -f "$program" ] && [ -x "$program" ]; then
    shift
    exec "$program" "$@"
  fi
done

count=0
for program in "$folder"/bin/* "$folder"/*; do
  case ${program##*/} in *.so | *.so.*) continue ;; esac
  if [ -f "$program" ] && [ -x "$program" ]; then
    count=$((count + 1)) only=$program
  fi
done
[ $count != 1 ] || exec "$only" "$@"
echo "error: the archive has $count programs at its top and in bin/; name one after --"
exit 127
