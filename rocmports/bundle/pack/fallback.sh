
# The machine's loader says whether its C library and C++ runtime will do, and runs nothing.
libraries_load() {
    for file in @WITNESSES@; do
        said=$(LD_TRACE_LOADED_OBJECTS=1 /lib64/ld-linux-x86-64.so.2 "$bundle/$file" 2>&1) || return
        case $said in
        *"' not found"* | *'libstdc++.so.6 => not found'* | *'libgcc_s.so.1 => not found'*) return 1 ;;
        esac
    done
}
if ! libraries_load; then
    LD_LIBRARY_PATH="\$ORIGIN/../fallback/carried-c++:$LD_LIBRARY_PATH"
    loader=$bundle/fallback/carried-glibc/ld-linux-x86-64.so.2
    if [ -e "$loader" ] && ! libraries_load; then
        LD_LIBRARY_PATH="\$ORIGIN/carried-glibc:$LD_LIBRARY_PATH"
        # The modules for character sets stay the machine's, wherever it keeps them.
        for folder in /usr/lib/x86_64-linux-gnu/gconv /usr/lib64/gconv /usr/lib/gconv; do
            [ ! -d "$folder" ] || export GCONV_PATH="${GCONV_PATH:-$folder}"
        done
        # This copy names /proc/self/fd/8 as its loader. Were the loader itself started instead,
        # /proc/self/exe would not be the program.
        exec "$bundle"/fallback/@PROGRAM@ "$@" 8<"$loader"
    fi
fi
