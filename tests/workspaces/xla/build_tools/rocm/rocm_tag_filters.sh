#!/bin/bash
TAG_FILTERS=(
    -requires-gpu-intel
    -requires-gpu-nvidia
)

echo $(IFS=, ; echo "${TAG_FILTERS[*]}")
