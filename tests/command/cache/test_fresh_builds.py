"""A build is reused whole, or else starts from an empty folder and its own copy of the source."""

import os
import shutil

import pytest

from tests.support import commit, git, write

ONCE = "execute_process(COMMAND mkdir ${CMAKE_SOURCE_DIR}/once once COMMAND_ERROR_IS_FATAL ANY)"


def test_nothing_of_the_last_build_is_left_in_the_folder_or_the_source(project):
    project.put("status.in", "#define STATUS 0")
    project.cmake(f"configure_file(status.in ${{CMAKE_SOURCE_DIR}}/status.h)\n{ONCE}")
    assert (project.outcomes(), project.was_reused) == ("passed", False)
    assert (project.outcomes(), project.was_reused) == ("passed", True)
    project.cmake(ONCE)
    assert project.outcomes() == "blocked" and "status.h: No such file" in project.log("build")
    assert not (project.source / "once").exists()


def test_an_edit_to_a_file_that_only_a_compiler_launcher_reads(project):
    project.put("status.h")
    project.put("launch.sh", 'exec "$@" $(cat "$(dirname "$0")/flags")')
    project.cmake(
        'set_target_properties(main PROPERTIES C_COMPILER_LAUNCHER "sh;../source/launch.sh")'
    )
    for status, outcome in (0, "passed"), (1, "failed"):
        project.put("flags", f"-DSTATUS={status}")
        assert project.outcomes() == outcome


def test_make_sees_the_times_of_the_checkout(project):
    project.put("Makefile", "app: app.in\n\tcp app.in app\n")
    program, original = project.put("app", "exit 0"), project.put("app.in", "exit 1")
    project.port({"run": [["make"]]}, unit="sh app")
    for older, outcome in (program, "failed"), (original, "passed"):
        os.utime(older, (older is program, older is program))
        assert project.outcomes() == outcome


def test_cmake_chooses_the_generator_unless_the_port_does(project):
    project.put("status.h", "#define STATUS 0")
    lines = 'message("generator: ${CMAKE_GENERATOR}")'
    project.cmake(lines)
    assert project.outcomes() == "passed" and "generator: Unix Makefiles" in project.log("build")
    project.cmake(lines, CMAKE_GENERATOR="Ninja")
    assert project.outcomes() == "passed" and "generator: Ninja" in project.log("build")


@pytest.mark.parametrize("flags", [(), ("--ref=main",)], ids=["the folder", "a ref"])
def test_a_build_takes_its_version_from_git(project, flags):
    project.port({"run": [["git", "describe", "--tags", "--dirty"]]}, unit="git describe --tags")
    git(commit(project.source), "tag", "v1.2")
    project.put("more")
    commit(project.source)
    for dirt in ("", "-dirty"):
        assert project.outcomes(*flags) == "passed"
        version = git(project.source, "describe", "--tags").strip()
        assert project.log("unit").split()[-1] == version and version.startswith("v1.2-1-g")
        assert project.was_reused == bool(dirt and flags)
        assert project.was_reused or project.log("build").split()[-1] == version + dirt
        project.put("more", "edited")


def test_git_finds_no_repository_around_the_cache(project):
    project.port({"run": [["sh", "-c", "! git describe --always"]]}, unit="true")
    write(project.top / ".gitignore", "source\n")
    commit(project.top)
    assert project.outcomes() == "passed"


@pytest.mark.parametrize("way", ["variable", "option", "command"])
def test_a_change_to_a_file_of_the_host_that_the_build_has_read(project, way):
    folder = project.top / "elsewhere"
    if way == "variable":
        project.cli.env["CPATH"] = folder
    copies = f"execute_process(COMMAND cp {folder}/status.h ${{CMAKE_SOURCE_DIR}})"
    lines = {"option": "include_directories(${MORE})", "command": copies}.get(way, "")
    project.cmake(lines, MORE=str(folder))
    write(folder / "status.h", "#define STATUS 0")
    assert project.outcomes() == "passed"
    write(folder / "unread.h")
    assert (project.outcomes(), project.was_reused) == ("passed", True)
    write(folder / "status.h", "#define STATUS 1")
    assert project.outcomes() == "failed"


def test_a_new_file_of_the_host_that_the_build_has_looked_for(project):
    write(project.top / "second/status.h", "#define STATUS 0")
    project.cmake(f"include_directories({project.top}/first {project.top}/second)")
    assert project.outcomes() == "passed"
    write(project.top / "first/status.h", "#define STATUS 1")
    assert project.outcomes() == "failed"


def test_a_build_on_a_host_that_cannot_trace_is_never_reused(project):
    write(project.top / "bin/strace", "#!/bin/sh\nexit 1", executable=True)
    project.cli.env["PATH"] = f"{project.top}/bin:{os.environ['PATH']}"
    project.port({"run": [["true"]]}, unit="true")
    for _ in range(2):
        assert (project.outcomes(), project.was_reused) == ("passed", False)
    assert "will not be cached" in project.log("build")


@pytest.mark.parametrize(("line", "outcome"), [("free(p)", "passed"), ("p = 0", "blocked")])
def test_tracing_neither_breaks_nor_hides_a_check_for_leaks(project, line, outcome):
    body = f"for (int i = 0; i < 9; i++) {{ void *volatile p = malloc(99); {line}; }}"
    project.put("main.c", f"#include <stdlib.h>\nint main(void) {{ {body} }}")
    project.port({"run": [["cc", "-fsanitize=leak", "main.c"], ["./a.out"]]}, unit="true")
    assert project.outcomes() == outcome


@pytest.mark.parametrize(
    "script",
    ["ln -s $0 sdk; sh sdk/check; rm sdk", "cd $0; ./check", "ln -s $0 sdk; sdk/check"],
)
def test_a_file_of_the_host_that_the_build_reaches_by_another_way(project, script):
    sdk = project.top / "sdk"
    project.port({"run": [["sh", "-ec", script, str(sdk)]]}, unit="true")
    for name, outcome in ("true", "passed"), ("false", "blocked"):
        write(sdk / "check", name, executable=True)
        if "sh sdk" not in script:
            shutil.copy(shutil.which(name), sdk / "check")
        assert project.outcomes() == outcome


def test_a_source_that_is_a_subfolder_lies_in_its_repository(project):
    script = (
        "git ls-files | grep -x main.c; git describe --tags --dirty | grep -x v1; test -e ../.git"
    )
    project.port({"run": [["sh", "-ec", script]]}, unit=script)
    write(project.top / ".gitignore", "cache\nwork\n")
    git(commit(project.top), "tag", "v1")
    assert project.outcomes() == "passed"


def test_an_older_file_behind_an_absolute_link(project):
    first, second = (write(project.top / f"{n}.h", f"#define STATUS {n}") for n in (0, 1))
    (project.source / "status.h").symlink_to(first)
    project.cmake()
    assert project.outcomes() == "passed"
    shutil.copy2(second, first)
    assert project.outcomes() == "failed"


def test_a_run_after_qualify_builds_nothing(toy, tmp_path):
    source = write(tmp_path / "source/build.sh", 'echo case one passed >"$1"').parent
    flags = "--suite", "built", "--source", commit(source), "--rocm", "7.2"
    baseline = toy.json("toy.test", *flags)["run_dir"]
    write(source / "edit")
    toy("qualify", "--port", "toy", "--baseline", baseline, *flags)
    assert toy.record()["cells"][0]["origin"] == f"source: {source}"
    toy("toy.test", *flags)
    steps = {step["name"].rpartition("/")[2]: step["outcome"] for step in toy.record()["steps"]}
    assert steps["build"] == "reused"


def test_the_compiler_follows_a_patch_that_enables_hip(project):
    project.cmake()
    patch = write(project.top / "hip.patch")
    commit(project.source)
    project.cmake("enable_language(HIP)")
    git(project.source, "diff", f"--output={patch}")
    project.cmake()
    plan = "app.build", "--dry-run", "--verbose"
    assert "CMAKE_CXX_COMPILER=" in project.cli(*plan).text
    assert "CMAKE_CXX_COMPILER=" not in project.cli(*plan, "--patch", patch).text


def test_a_patched_tree_has_no_ignored_files_and_replaces_the_last(project):
    project.cmake()
    project.put(".gitignore", "/build")
    commit(project.source)
    project.put("build/object.o")
    project.put("main.c", "patched")
    git(project.source, "diff", f"--output={project.top / 'a.patch'}")
    git(project.source, "checkout", "--quiet", "main.c")
    for name in ("one.h", "two.h"):
        project.put(name)
        project.cli("app.build", "--dry-run", "--patch", project.top / "a.patch")
    (tree,) = project.top.glob("cache/builds/*/patched-*")
    assert (tree / "main.c").read_text() == "patched"
    assert (tree / "two.h").exists() and not (tree / "build").exists()
