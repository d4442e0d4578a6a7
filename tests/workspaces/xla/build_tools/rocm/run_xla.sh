#!/usr/bin/env bash
EXCLUDED_TESTS=()

SCRIPT_DIR=$(realpath $(dirname $0))
TAG_FILTERS=$($SCRIPT_DIR/rocm_tag_filters.sh),gpu,-multi_gpu,requires-gpu-amd,,-no_oss

if [[ $1 == "tsan" ]]; then
    TAG_FILTERS=$TAG_FILTERS,-notsan
    EXCLUDED_TESTS+=(
        Toy.Right
    )
fi

bazel --bazelrc=build_tools/rocm/rocm_xla.bazelrc test \
    --config=xla_sgpu \
    --test_tag_filters=$TAG_FILTERS \
    --test_filter=-$(IFS=: ; echo "${EXCLUDED_TESTS[*]}")
