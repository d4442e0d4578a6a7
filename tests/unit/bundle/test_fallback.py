"""Bundles on a machine that is older than the one where they were packed.

That one has this machine's glibc, but for a library or two with a symbol version of the future.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rocmports.archive.extract import extract
from rocmports.bundle import smoke
from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents import fallback
from rocmports.bundle.contents.gather import Contents, gather
from rocmports.bundle.contents.manifest import Label
from rocmports.bundle.pack.writing import pack
from rocmports.errors import Failed
from rocmports.plan.steps import Output
from rocmports.system.root import Root
from tests.helpers.bundle_samples import build, fat
from tests.helpers.bundle_tasks import messages
from tests.support import write

LOADER = Path(fallback.LOADER).resolve()
PROGRAM = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    char self[4096] = "", plugin[8192];
    Dl_info libc;
    if (count > 1 && !strcmp(words[1], "again")) execl("/proc/self/exe", words[0], "done", NULL);
    if (count > 1 && !strcmp(words[1], "shell")) return system(words[2]) != 0;
    readlink("/proc/self/exe", self, sizeof self - 1);
    printf("%s\n%s\n%s\n", self, words[0], words[count - 1]);
    sprintf(plugin, "%s/libgpu.so", dirname(self));
    void *opened = dlopen(plugin, RTLD_NOW);
    if (!opened) return puts(dlerror()), 1;
    dladdr(dlsym(RTLD_DEFAULT, "getpid"), &libc);
    printf("%s\n%d\n", libc.dli_fname, ((int (*)(void))dlsym(opened, "answer"))());
}
"""


def image(root, library="", version="", *, has_it=True, flags=()):
    """Make a root with a program whose plugin needs `version` of a `library` of the system."""
    (lib := root / "usr/lib").mkdir(parents=True)
    for name in fallback.ESSENTIAL:
        shutil.copy(LOADER.with_name(name), lib)
    (root / "lib64").mkdir()
    (root / "lib64" / LOADER.name).symlink_to(f"/usr/lib/{LOADER.name}")
    source, needs = "int future(void) { return 42; }", []
    if library:
        script = write(root / "versions", f"{version} {{ global: future; }};")
        needs = [build(lib / library, source, flags=[f"-Wl,--version-script={script}"])]
        source = "int future(void);"
    source += "int answer(void) { return future(); }"
    build(root / "opt/libgpu.so", source, needs=needs, sections=fat("gfx942"))
    build(root / "opt/app", PROGRAM, flags=["-ldl", *flags])
    if not has_it:
        build(lib / library)
    return root


def packed(root, *, programs=("/opt/app",), libraries=(), data=()):
    """Return what packing says, and the bundle, in a folder with an awkward name."""
    contents = Contents(programs, libraries, ("/opt/libgpu.so",), data)
    label = Label(name="b", release="7.2", family="gfx942", targets=("gfx942",))
    made = pack(gather(Root(root), contents), label, root / "b.tar.zst", 1)
    extract(root / "b.tar.zst", folder := root / "a b:c;é $HOME")
    return made, folder / "b"


def run(bundle, *words):
    env = {"PATH": os.defpath, "HIP_VISIBLE_DEVICES": "0"}
    done = subprocess.run([bundle / "bin/app", *words], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout.splitlines()


def manifest(bundle):
    return json.loads((bundle / "manifest.json").read_text())


def failing_loads(bundle, log):
    with log.open("w") as file:
        subprocess.run(["sh", smoke.SCRIPT], cwd=bundle, stdout=file, check=True)
    cases = smoke.read_loads(Output(0, log, log.parent)).cases
    assert {"libexec/libgpu.so", "fallback/app"} <= {case.name for case in cases}
    return {case.name for case in cases if case.outcome != "passed"}


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return packed(image(tmp_path_factory.mktemp("newer"), "libanl.so.1", "GLIBC_2.99"))[1]


def test_an_older_machine_gets_the_carried_glibc_and_the_program_still_knows_itself(newer):
    program, first_word, last_word, libc, answer = run(newer, "a 'b'")
    assert program == first_word == f"{newer}/fallback/app"
    assert (last_word, answer) == ("a 'b'", "42")
    assert libc == f"{newer}/fallback/carried-glibc/libc.so.6"
    assert run(newer, "again")[2:] == ["done", libc, "42"]


def test_the_programs_that_it_starts_keep_the_machines_glibc(newer):
    maps = run(newer, "shell", "cat /proc/self/maps")
    libraries = {line.split(maxsplit=5)[-1] for line in maps if ".so" in line}
    assert libraries == {str(LOADER), str(LOADER.with_name("libc.so.6"))}


def test_a_machine_that_is_new_enough_keeps_its_own(tmp_path):
    _, bundle = packed(image(tmp_path))
    program, _, _, libc, _ = run(bundle)
    assert program == f"{bundle}/libexec/app" and Path(libc).resolve().parent == LOADER.parent


def test_an_older_cxx_runtime_alone_brings_in_no_c_library(tmp_path):
    made, bundle = packed(image(tmp_path, "libstdc++.so.6", "GLIBCXX_3.4.99"))
    _, _, _, libc, answer = run(bundle)
    assert answer == "42" and Path(libc).resolve().parent == LOADER.parent
    described = manifest(bundle)
    assert (described["libstdc++"], described["carried"]["libstdc++"]["needed"]) == ("", "3.4.99")
    assert "Needs glibc 2.28 or later." in made["summary"]
    assert not failing_loads(bundle, tmp_path / "log")


def test_a_program_that_names_a_loader_of_its_toolchains_gets_the_usual_one(tmp_path):
    own = f"/opt/a-toolchain/lib/{LOADER.name}"
    _, bundle = packed(image(tmp_path, flags=[f"-Wl,--dynamic-linker={own}"]))
    assert run(bundle)[-1] == "42"


def test_the_manifest_the_audit_and_smoke_all_count_on_what_it_carries(newer, tmp_path):
    described = manifest(newer)
    assert (described["glibc"], described["carried"]["glibc"]["needed"]) == ("2.28", "2.99")
    report = audit(newer, Demands(glibc=(2, 28)))
    assert report.ok and "Needs glibc 2.28 or later." in report.as_text()
    assert "glibc 2.28 is needed by" in messages(newer, glibc=(2, 27))[0]
    assert not failing_loads(newer, tmp_path / "log")


@pytest.mark.parametrize(
    ("place", "damage", "said"),
    [
        ("carried-glibc/libanl.so.1", Path.unlink, "libanl.so.1 is missing"),
        ("carried-glibc/libanl.so.1", build, "lacks GLIBC_2.99, which libexec/libgpu.so needs"),
        (f"carried-glibc/{LOADER.name}", lambda path: path.chmod(0o644), "is not executable"),
        ("app", Path.unlink, "fallback/app is missing"),
        ("libgpu.so", Path.unlink, "fallback/libgpu.so is missing"),
    ],
)
def test_the_audit_fails_a_fallback_that_would_not_work(newer, tmp_path, place, damage, said):
    shutil.copytree(newer, copy := tmp_path / "copy", symlinks=True)
    damage(copy / "fallback" / place)
    report = audit(copy, Demands()).as_json()
    assert said in "\n".join(report["problems"]) and report["glibc"] == "2.99"


def test_the_manifest_names_the_processor_that_the_program_needs_and_not_glibcs(newer, tmp_path):
    assert manifest(newer)["processor"] == ""
    source = "int a[999], b[999]; int main(void) { for (int i = 0; i < 999; i++) a[i] *= b[i]; }"
    build(image(tmp_path) / "opt/app", source, flags=["-O3", "-march=x86-64-v3"])
    assert manifest(packed(tmp_path)[1])["processor"].startswith("AVX")


def test_libraries_carry_nothing_and_state_what_they_need(tmp_path):
    root = image(tmp_path, "libanl.so.1", "GLIBC_2.99")
    made, bundle = packed(root, programs=(), libraries=("/opt/libgpu.so",))
    assert made["glibc"] == manifest(bundle)["glibc"] == "2.99"
    assert "Needs glibc 2.99 or later." in made["summary"]
    assert not (bundle / "fallback").exists() and "carried" not in manifest(bundle)


def test_a_program_for_the_oldest_glibc_carries_none(tmp_path):
    flags = "-nostartfiles", "-Wl,--entry=main"
    build(image(tmp_path) / "opt/app", "void _exit(int); int main(void) { _exit(0); }", flags=flags)
    _, bundle = packed(tmp_path)
    assert run(bundle) == [] and not (bundle / "fallback").exists()


@pytest.mark.parametrize(
    ("library", "version"), [("libanl.so.1", "GLIBC_2.99"), ("libgcc_s.so.1", "GCC_99.0.0")]
)
def test_packing_fails_where_no_library_is_new_enough_to_carry(tmp_path, library, version):
    with pytest.raises(Failed, match=f"libgpu.so needs {version}, which is not available here"):
        packed(image(tmp_path, library, version, has_it=False))


def test_programs_and_libraries_in_one_bundle_each_state_what_they_need(tmp_path, newer):
    root = image(tmp_path, "libanl.so.1", "GLIBC_2.99")
    made, bundle = packed(root, libraries=("/opt/libgpu.so",))
    assert (made["glibc"], made["glibc_to_link"]) == ("2.28", "2.99")
    report = audit(Path(made["path"]), Demands())
    for described in (manifest(bundle), report.as_json()):
        assert (described["glibc"], described["to_link"]["glibc"]) == ("2.28", "2.99")
    line = "A program that links its libraries needs glibc 2.99 or later."
    assert line in made["summary"] and line in report.as_text()
    assert "glibc 2.99 is needed by lib/libgpu.so" in messages(bundle, glibc=(2, 28))[0]
    assert "to_link" not in manifest(newer)


def with_helper(root, place):
    """Pack a program that runs on this machine, with a helper that does not as its data."""
    image(root)
    script = write(root / "versions", "GLIBC_2.99 { global: future; };")
    flags = [f"-Wl,--version-script={script}"]
    future = build(root / "usr/lib/libanl.so.1", "int future(void) { return 0; }", flags=flags)
    build(root / "opt/tool", "int future(void); int main() { return future(); }", needs=[future])
    return packed(root, data=(("/opt/tool", place),))


def test_a_helper_beside_the_programs_starts_as_they_do(tmp_path):
    _, bundle = with_helper(tmp_path, "libexec/")
    run(bundle, "shell", '"$(dirname "$(readlink /proc/$PPID/exe)")/tool"')
    (bundle / "fallback/tool").unlink()
    (bundle / "fallback/tool").symlink_to("../libexec/tool")
    assert "no copy of libexec/tool" in messages(bundle)[0]


def test_a_path_upwards_from_the_program_reaches_the_bundles_own_files(newer, tmp_path):
    shutil.copytree(newer, copy := tmp_path / "copy", symlinks=True)
    write(copy / "models/added", "a model")
    top = '"$(dirname "$(readlink /proc/$PPID/exe)")/.."'
    run(copy, "shell", f"cp {top}/models/added {top}/written")
    assert (copy / "written").read_text() == "a model"


@pytest.mark.parametrize(
    "place", ["libexec/tool", "bin/tool", "lib/tool", "libexec/more/tool", "share/a b/tool"]
)
def test_a_helper_raises_the_stated_glibc_and_fails_smoke(tmp_path, place):
    made, bundle = with_helper(tmp_path, place)
    assert made["glibc"] == audit(bundle, Demands()).as_json()["glibc"] == "2.99"
    assert failing_loads(bundle, tmp_path / "log") == {place}


def test_a_helper_elsewhere_needs_what_the_libraries_that_it_links_need(tmp_path):
    root = image(tmp_path, "libanl.so.1", "GLIBC_2.99")
    source = "int answer(void); int main() { return answer(); }"
    flags = ["-Wl,--allow-shlib-undefined"]
    build(root / "opt/tool", source, needs=[root / "opt/libgpu.so"], flags=flags)
    made, _ = packed(root, libraries=("/opt/libgpu.so",), data=(("/opt/tool", "bin/"),))
    assert made["glibc"] == "2.99"


def test_the_program_gets_the_callers_variables_whatever_their_names(newer):
    words = re.findall(r"\b[a-z_]+\b", (newer / "bin/app").read_text())
    env = dict.fromkeys({*words} - {"rocmports_bundle", "_"}, "mine")
    command = [newer / "bin/app", "shell", "env"]
    done = subprocess.run(command, env=env | {"PATH": os.defpath}, capture_output=True, text=True)
    assert {f"{name}=mine" for name in env} <= set(done.stdout.splitlines())
    assert "rocmports_bundle" not in done.stdout


def test_the_callers_descriptor_is_never_replaced(newer):
    command = ["sh", "-c", '"$0" 8</dev/null', newer / "bin/app"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (126, "") and "descriptor 8 is open" in done.stderr
    through_bin = '"$(dirname "$(readlink /proc/$PPID/exe)")/../bin/app"'
    assert run(newer, "shell", through_bin)[-1] == "42"
