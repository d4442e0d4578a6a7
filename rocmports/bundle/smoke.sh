# Loads each program and library of the bundle in the current folder. smoke.py reads the output.
loader=/lib64/ld-linux-x86-64.so.2
for file in ./bin/* ./libexec/* ./lib/* ./*; do
    if [ -L "$file" ] || [ ! -f "$file" ]; then continue; fi
    [ "$(head -c 4 "$file" | tail -c 3 | tr -d '\0')" = ELF ] || continue
    echo "== ${file#./}"
    LD_TRACE_LOADED_OBJECTS=1 "$loader" --library-path ./lib:. "$file" 2>&1 || echo "failed: status $?"
    case $file in *.so | *.so.*)
        "$loader" --library-path ./lib:. --preload "$file" /bin/true 2>&1 || echo "failed: status $?"
    esac
done
