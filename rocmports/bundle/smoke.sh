# Loads each program and library of the bundle in the current folder. smoke.py reads the output.
loader=/lib64/ld-linux-x86-64.so.2 path=./lib:.
cxx=./fallback/carried-c++ glibc=./fallback/carried-glibc

list() {
    said=$(LD_TRACE_LOADED_OBJECTS=1 "$loader" --library-path "$path" "$file" 2>&1 || echo "failed: status $?")
}
is_too_old() {
    case $said in
    *"' not found"* | *'libstdc++.so.6 => not found'* | *'libgcc_s.so.1 => not found'*) ;;
    *) return 1 ;;
    esac
}

for file in ./bin/* ./libexec/* ./lib/* ./* ./fallback/*; do
    if [ -L "$file" ] || [ ! -f "$file" ]; then continue; fi
    [ "$(head -c 4 "$file" | tail -c 3 | tr -d '\0')" = ELF ] || continue
    echo "== ${file#./}"
    list
    # As with the launcher, what the bundle carries comes in once the machine's own will not do.
    if [ -d $cxx ] && is_too_old && [ "$path" = ./lib:. ]; then
        path=$cxx:$path
        list
    fi
    if [ -d $glibc ] && { is_too_old || [ "${file%/*}" = ./fallback ]; }; then
        loader=$glibc/${loader##*/} path=$glibc:$cxx:./lib:.
        list
    fi
    printf '%s\n' "$said"
    case $file in *.so | *.so.*)
        LD_PRELOAD=$file "$loader" --library-path "$path" /bin/true 2>&1 || echo "failed: status $?"
    esac
done
