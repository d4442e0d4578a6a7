#!/bin/sh
# Starts a program of this bundle with the bundle's own libraries, on the GPUs it has code for.
# Setting a variable would change the caller's of that name, so all others are set in subshells.
rocmports_bundle=$(readlink -f -- "$0") || exit
rocmports_bundle=${rocmports_bundle%/bin/*}

# One GPU that the bundle has no code for can break the others. Prints a mask, if one is needed.
# GPUs count from 0 in the order of the driver's nodes, without those that cannot be opened.
gpu_mask() (
    nodes=${ROCMPORTS_SYSFS:-/sys}/class/kfd/kfd/topology/nodes
    node=0 count=0 covered='' others=''
    while [ -d "$nodes/$node" ]; do
        version=0 minor=''
        { while read -r key value; do
            case $key in
            gfx_target_version) version=$value ;;
            drm_render_minor) minor=$value ;;
            esac
        done <"$nodes/$node/properties"; } 2>/dev/null
        node=$((node + 1))
        case $version in 0 | '' | *[!0-9]*) continue ;; esac
        [ -n "${ROCMPORTS_SYSFS-}" ] || [ -w "/dev/dri/renderD$minor" ] || [ -e /dev/dxg ] || continue
        gfx=$(printf 'gfx%d%x%x' $((version / 10000)) $((version / 100 % 100)) $((version % 100)))
        case ' @TARGETS@ ' in
        *" $gfx "*) covered=${covered:+$covered,}$count ;;
        *) others="$others $gfx" ;;
        esac
        count=$((count + 1))
    done
    if [ -n "$covered" ]; then
        [ -z "$others" ] || echo "$covered"
    elif [ -n "$others" ]; then
        echo "${0##*/}: no covered GPU: this bundle is for @TARGETS@, and this machine has$others." >&2
        echo -1
    elif [ ! -e /dev/dxg ]; then
        echo "${0##*/}: no covered GPU: this bundle is for @TARGETS@, and no AMD GPU can be opened." >&2
    fi
)
if [ -z "${ROCR_VISIBLE_DEVICES+1}${HIP_VISIBLE_DEVICES+1}${CUDA_VISIBLE_DEVICES+1}" ] &&
    [ -z "${GPU_DEVICE_ORDINAL+1}${HSA_OVERRIDE_GFX_VERSION-}" ]; then
    ROCR_VISIBLE_DEVICES=$(gpu_mask)
    export ROCR_VISIBLE_DEVICES
    [ -n "$ROCR_VISIBLE_DEVICES" ] || unset ROCR_VISIBLE_DEVICES
fi

# The loader expands $ORIGIN itself, so the folder's name may hold a colon, and other programs
# that this one starts keep their own libraries.
export LD_LIBRARY_PATH="\$ORIGIN/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
@VARIABLES@
@FALLBACK@
exec "$rocmports_bundle"/libexec/@PROGRAM@ "$@"
