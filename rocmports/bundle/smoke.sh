# Loads each program and library of the bundle in the current folder. smoke.py reads the output.
own=/lib64/ld-linux-x86-64.so.2 cxx=./fallback/carried-c++ glibc=./fallback/carried-glibc

list() {
    said=$(LD_TRACE_LOADED_OBJECTS=1 "$loader" --library-path "$path" "$file" 2>&1 || echo "failed: status $?")
}
is_too_old() {
    case $said in
    *"' not found"* | *'libstdc++.so.6 => not found'* | *'libgcc_s.so.1 => not found'*) ;;
    *) return 1 ;;
    esac
}
# Whether a launcher brings in the carried libraries for the file, as in contents/serving.py.
# A program gets the carried glibc only through its copy in fallback/, which a launcher starts.
is_served() {
    case $file in
    ./*/*/*) return 1 ;;
    ./fallback/* | ./lib/*.so* | ./libexec/*.so*) ;;
    ./libexec/*) [ ! -d $glibc ] || ! "$own" --verify "$file" || is_launched ;;
    ./lib/*) ! "$own" --verify "$file" ;;
    *) return 1 ;;
    esac
}
is_launched() {
    [ -f "./bin/${file##*/}" ] && [ -f "./fallback/${file##*/}" ] && [ ! -L "./fallback/${file##*/}" ]
}
load() {
    echo "== ${file#./}"
    loader=$own path=./lib:.
    list
    is_served || return 0
    # As with the launcher, what the bundle carries comes in once the machine's own will not do.
    if [ -d $cxx ] && is_too_old; then
        path=$cxx:$path
        list
    fi
    if [ -d $glibc ] && { is_too_old || [ "${file%/*}" = ./fallback ]; }; then
        loader=$glibc/${own##*/} path=$glibc:$cxx:./lib:.
        list
    fi
}
# Lists what is linked dynamically in and below a folder of data.
load_data() {
    for file in "$1"/*; do
        case $file in *.co | *.hsaco | *.dat | ./fallback) continue ;; esac
        if [ -L "$file" ]; then
            continue
        elif [ -d "$file" ]; then
            load_data "$file"
        elif ! is_at_the_top && is_dynamic; then
            load
            printf '%s\n' "$said"
        fi
    done
}
is_at_the_top() {
    case ${file%/*} in . | ./bin | ./libexec | ./lib) ;; *) return 1 ;; esac
}
is_dynamic() {
    "$own" --verify "$file" || [ $? = 2 ] # The status for a library.
}

for file in ./bin/* ./libexec/* ./lib/* ./* ./fallback/*; do
    if [ -L "$file" ] || [ ! -f "$file" ]; then continue; fi
    [ "$(head -c 4 "$file" | tail -c 3 | tr -d '\0')" = ELF ] || continue
    load
    printf '%s\n' "$said"
    case $file in *.so | *.so.*)
        LD_PRELOAD=$file "$loader" --library-path "$path" /bin/true 2>&1 || echo "failed: status $?"
    esac
done
[ ! -f manifest.json ] || load_data .
