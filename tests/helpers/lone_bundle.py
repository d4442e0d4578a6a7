"""A bundle whose program opens files in many ways, and what a trial must make of each."""

from tests.helpers.bundle_samples import fat
from tests.support import write

MAIN = r"""
    #include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>

    __asm__(".section .hip_fatbin,\"a\"; .balign 4096; .incbin \"code\"; .text");

    static int lacks(const char *folder, const char *name) {
        char path[4096], text[8] = "";
        snprintf(path, sizeof path, "%s%s", folder, name);
        FILE *file = fopen(path, "r");
        return !file || !fgets(text, sizeof text, file) || strcmp(text, "weights");
    }

    int main(int count, char **words) {
        const char *how = words[1];
        if (!strcmp(how, "here")) return lacks("", "model.bin");
        if (!strcmp(how, "compiled")) return lacks(BUILD, "/model.bin");
        if (!strcmp(how, "plugin")) return !dlopen(BUILD "/libplugin.so", RTLD_NOW);
        if (!strcmp(how, "search")) return !dlopen("libplugin.so", RTLD_NOW);
        if (!strcmp(how, "start")) return system(words[2]) != 0;
        if (!strcmp(how, "variable")) return lacks("", getenv("MODEL"));
        if (!strcmp(how, "folder")) return lacks(words[2], "/model.bin");
        if (!strcmp(how, "write")) return !fopen(words[2], "w");
        if (!strcmp(how, "flag")) return lacks("", strchr(words[2], '=') + 1);
        if (!strcmp(how, "list"))
            return lacks("", strtok(words[2], ",")) || lacks("", strtok(0, ""));
        return lacks("", words[2]);
    }
"""
BUILD = """
    cc "-DBUILD=\\"$PWD\\"" main.c -o app -ldl
    cc -shared -xc /dev/null -o libplugin.so
    cp /bin/true tool
    mkdir data data/inner linked results
    for name in model.bin data/model.bin 'my model.bin' ../beside.bin; do
        printf weights > "$name"
    done
    ln -s "$PWD/model.bin" link.bin
    ln -s ../model.bin linked/model.bin
"""
PORT = """
    from functools import partial
    from pathlib import Path

    from rocmports.api import Offer, Port, Suite, bundle, command_build, join, run_program

    def tried(words, env, job):
        built = command_build(job, [["sh", "-e", "build.sh"]])

        def word(text):
            before, found, after = text.partition("BUILD")
            return join(before, built.folder, after) if found else text

        contents = bundle.Contents(programs=(built.folder / "app",))
        run = partial(run_program, job, cwd=built.folder, env={k: word(v) for k, v in env.items()})
        if job.suite == "as-built":
            for each in ("here", "compiled", "plugin"):
                yield run(*contents.programs, each, needs=[built.step])
            return
        packed = bundle.pack(job, contents, needs=[built.step])
        unpacked = bundle.unpack(job, packed)
        command = run(unpacked.outputs[0] / "bin/app", *map(word, words), needs=[unpacked])
        yield bundle.trial(job, packed, command)

    suites = {name: Suite(partial(tried, *each)) for name, each in SUITES.items()}
    PORT = Port(id="app", suites=suites, offer=lambda _: Offer(folder=Path(__file__).parent))
"""
NAMED = {
    "as-built": ([], {}),
    "relative": (["word", "model.bin"], {}),
    "spaces": (["flag", "--model=my model.bin"], {}),
    "absolute": (["flag", "--model=BUILD/data/model.bin"], {}),
    "upwards": (["word", "../beside.bin"], {}),
    "list": (["list", "data/model.bin,../beside.bin"], {}),
    "variable": (["variable"], {"MODEL": "./data/model.bin"}),
    "inner-dots": (["word", "data/inner/../model.bin"], {}),
    "absolute-dots": (["word", "BUILD/data/inner/../model.bin"], {}),
    "dots-upwards": (["word", "data/../../beside.bin"], {}),
    "own-program": (["start", "app word model.bin"], {"PATH": "BUILD:/usr/bin:/bin"}),
    "link": (["word", "link.bin"], {}),
    "folder": (["folder", "linked"], {}),
    "dot": (["folder", "."], {}),
    "output": (["write", "results/out.txt"], {"PROMPT": "long " * 100}),
    "absolute-output": (["write", "BUILD/results/out.txt"], {}),
}
UNNAMED = {
    "implicit": (["here", ".", "data"], {}),
    "compiled-in": (["compiled", "BUILD"], {}),
    "plugin": (["plugin"], {}),
    "other-program": (["start", "$TOOL"], {"PATH": "BUILD:/usr/bin:/bin", "TOOL": "tool"}),
    "search-path": (["search"], {"LD_LIBRARY_PATH": "/absent:BUILD"}),
}
EXPECTED = dict.fromkeys(NAMED, "passed") | dict.fromkeys(UNNAMED, "failed")


def with_lone_port(cli, gfx="gfx942"):
    write(cli.cwd / "main.c", MAIN)
    write(cli.cwd / "build.sh", BUILD)
    write(cli.cwd / "port.py", PORT.replace("SUITES", repr(NAMED | UNNAMED)))
    write(cli.cwd / "rocm-ports.yaml", "ports: [port.py]")
    (cli.cwd / "code").write_bytes(fat(gfx)[".hip_fatbin"])
    return cli
