
# The machine's loader says whether its C library and C++ runtime will do, and runs nothing.
libraries_load() (
    for file in @WITNESSES@; do
        said=$(LD_TRACE_LOADED_OBJECTS=1 /lib64/ld-linux-x86-64.so.2 "$rocmports_bundle/$file" 2>&1) || return
        case $said in
        *"' not found"* | *'libstdc++.so.6 => not found'* | *'libgcc_s.so.1 => not found'*) return 1 ;;
        esac
    done
)
# The modules for character sets stay the machine's, wherever it keeps them.
character_sets() (
    for folder in /usr/lib/x86_64-linux-gnu/gconv /usr/lib64/gconv /usr/lib/gconv; do
        [ ! -d "$folder" ] || { echo "$folder" && return; }
    done
)
if ! libraries_load; then
    LD_LIBRARY_PATH="\$ORIGIN/../fallback/carried-c++:$LD_LIBRARY_PATH"
    if [ -d "$rocmports_bundle/fallback/carried-glibc" ] && ! libraries_load; then
        # The copy names /proc/self/fd/8 as its loader, since sh opens no descriptor above 9. Were
        # the loader itself started instead, /proc/self/exe would not be the program.
        case $(readlink /proc/self/fd/8) in
        '' | */carried-glibc/ld-linux-x86-64.so.2*) ;; # It is free, or a launcher opened it.
        *)
            echo "${0##*/}: file descriptor 8 is open, and this bundle needs it on a machine with" \
                "an older glibc. Use another, or close it with 8<&-." >&2
            exit 126
            ;;
        esac
        export GCONV_PATH="${GCONV_PATH:-$(character_sets)}"
        LD_LIBRARY_PATH="\$ORIGIN/carried-glibc:$LD_LIBRARY_PATH"
        exec "$rocmports_bundle"/fallback/@PROGRAM@ "$@" 8<"$rocmports_bundle/fallback/carried-glibc/ld-linux-x86-64.so.2"
    fi
fi
