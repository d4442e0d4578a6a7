#!/bin/sh
# Usage: each_benchmark.sh NAMES COMMAND...
# Runs `sb exec ... -C` once for each line of NAMES, as `sb run` does. Each benchmark gets a folder
# of its own for the HIP runtime's logs, which shows whether it used the GPU.
names=$1 log=${AMD_LOG_LEVEL_FILE:-} status=0
shift
while IFS= read -r name; do
  case $log in */hip-logs/hip)
    AMD_LOG_LEVEL_FILE=$(mktemp -d "$log.XXXXXX")/hip
    printf %s "$name" >"${AMD_LOG_LEVEL_FILE%/*}/program"
    ;;
  esac
  "$@" "superbench.enable=$name" </dev/null || status=$?
done <<END
$names
END
exit "$status"
