# shellcheck shell=bash
# Gives a test a folder of its own for the HIP runtime's logs, which shows whether it used the GPU.
# As BASH_ENV, it is read by the script with which Bazel starts every test.
unset BASH_ENV
if [[ ${AMD_LOG_LEVEL_FILE:-} == */hip-logs/hip ]]; then
  AMD_LOG_LEVEL_FILE=$(mktemp -d "$AMD_LOG_LEVEL_FILE.XXXXXX")/hip
  # The label is spelled as events.py spells it.
  sed -E 's|^@+//|//|; s|^@+(local_)?xla[~+]?//|@xla//|' <<<"$TEST_TARGET" \
    >"${AMD_LOG_LEVEL_FILE%/*}/program"
fi
