"""The four tarballs that libtensorflow is made of."""

_LINKS = " && ln -s libtensorflow.so.2.0.0 lib/libtensorflow.so.2 && ln -s libtensorflow.so.2 lib/libtensorflow.so"

def pkg_tar(name, src, folder):
    script = "top=$$PWD && cd $$(mktemp -d) && mkdir -p %s && cp $$top/$< %s" % (folder, folder)
    native.genrule(
        name = name,
        srcs = [src],
        outs = [name + ".tar"],
        cmd = script + (_LINKS if folder == "lib" else "") + " && tar -cf $$top/$@ .",
    )
