#!/bin/sh
# sh ordered_log.sh PROGRAM [ARGUMENT...]
#
# Starts a gtest program so that each launch of a kernel falls between the lines that start and end
# its test. Its output and the HIP runtime's log go into one named pipe, which has the log's name.
# All of that is kept for gpus/marks.py, and the program's own lines are passed on.
# The program takes this process's place, so it keeps its id, and CTest sees how it ends.
folder=${AMD_LOG_LEVEL_FILE%/*}
pipe=${AMD_LOG_LEVEL_FILE}_$$

copy() {
  tee "$folder/ordered_$$" <"$pipe" &
  copier=$!
  # A daemon that the program leaves behind may hold the log open, and CTest would wait for that.
  (while kill -0 $$; do sleep 1; done; sleep 5; kill "$copier") >/dev/null 2>&1 &
  wait "$copier" 2>/dev/null
  kill $! 2>/dev/null
  rm -f "$pipe"
}

if [ -f "$folder/program" ] && mkfifo "$pipe" 2>/dev/null; then
  # In a shell that ends at once, so that the program has no children but its own.
  (copy | LC_ALL=C grep -avE --line-buffered '^: ?[0-9]:[^:]*: *[0-9]+ *: *[0-9]+ us' &)
  exec "$@" >"$pipe" 2>&1
fi
exec "$@"
