"""A port's shell and exec, and ci_build.sh over them."""

import os
import subprocess

import pytest

from tests.support import REPOSITORY, stand_in_gpus, stand_in_rocm, write


@pytest.fixture
def small(cli):
    cli.env["ROCMPORTS_ROCM"] = "5.7-debian"
    return cli


def test_quoting_and_status_are_kept(small):
    words = ["a b", "$HOME", "", "--help", "--", "'\""]
    script = 'printf "[%s]" "$@"; exit 7'
    done = small("tf.exec", "--", "sh", "-c", script, "sh", *words, status=7)
    assert done.stdout == "".join(f"[{word}]" for word in words)


def test_a_shell_reads_its_input(small, tmp_path):
    write(tmp_path / "my tree/name", "mine\n")
    typed = write(tmp_path / "typed", "cat name; id -u >made; exit 5\n")
    with typed.open() as keys:
        done = small(
            "tf.shell",
            "--prebuilt",
            f"--mount={tmp_path}/my tree:/m",
            "--workdir=/m",
            stdin=keys,
            status=5,
        )
    assert done.stdout == "mine\n"
    assert (tmp_path / "my tree/made").read_text() == f"{os.getuid()}\n"


def test_a_workdir_that_is_not_there(small):
    done = small("tf.exec", "--workdir=/nonexistent", "--", "pwd", status=2)
    assert "there is no folder /nonexistent in the container" in done.stderr


def test_mounts_engine_arguments_devices_and_ptrace(small, tmp_path):
    small.env |= stand_in_gpus(tmp_path, "gfx90a", devices=True)
    folder = write(tmp_path / "a,b:c/file").parent
    script = (
        "touch /ro/x; echo $? $A $ROCR_VISIBLE_DEVICES /dev/dri/*; grep CapBnd /proc/self/status"
    )
    flags = f"--mount={folder}:/ro:ro", "--engine-arg=--env=A=b", "--debug"
    *said, _, capabilities = small("tf.exec", *flags, "--", "sh", "-c", script).stdout.split()
    assert said == ["1", "b", "0", "/dev/dri/renderD128"]
    assert int(capabilities, 16) >> 19 & 1  # CAP_SYS_PTRACE


@pytest.mark.parametrize(
    ("argv", "status", "said"),
    [
        ([], 2, "no command was given"),
        (["--mount=absent", "--", "true"], 2, "absent does not exist"),
        (["--rocm=6.4,7.2", "--", "true"], 2, "one release"),
        (["--gpu-policy=required", "--", "true"], 3, "GPU"),
        (["--engine-arg=--no-such-flag", "--", "true"], 3, "could not start a container"),
    ],
)
def test_what_cannot_be_run(small, argv, status, said):
    assert said in small("tf.exec", *argv, status=status).stderr


def test_on_the_host(cli, tmp_path):
    flags = "tf.exec", "--rocm-path", (rocm := stand_in_rocm(tmp_path / "rocm"))
    assert cli(*flags, "--", "printenv", "ROCM_PATH").stdout == f"{rocm}\n"
    assert "cannot run absent" in cli(*flags, "--", "absent", status=2).stderr
    assert "need a container" in cli(*flags, "--mount=.:/x", "--", "true", status=2).stderr


@pytest.mark.parametrize(
    ("kind", "start"), [("ROCM", "ARG BASE\nFROM $BASE"), ("cpu", "FROM debian:trixie")]
)
def test_ci_build_with_a_dockerfile(small, tmp_path, kind, start):
    write(tmp_path / "docker/install/note.txt", "copied")
    dockerfile = write(
        tmp_path / "docker/Dockerfile.mine", f"{start}\nCOPY install/*.txt /notes/\n"
    )
    small.env |= {
        "WORKSPACE": write(tmp_path / "the tree/file", "mounted").parent,
        "BUILD_TAG": "rocmports-test/CI",
        "CI_DOCKER_EXTRA_PARAMS": "-e A=*\n  -e B=2",
    }
    script = (
        'echo $(cat /notes/note.txt) $(cat file) "$A" $B $TF_NEED_ROCM $(command -v hipcc); exit 9'
    )
    argv = kind, "--dockerfile", dockerfile, "sh", "-c", script
    done = small(*argv, program=[REPOSITORY / "ci/ci_build.sh"], status=9)
    assert done.stdout == f"copied mounted * 2 {'0' if kind == 'cpu' else '1 /usr/bin/hipcc'}\n"
    subprocess.run(["docker", "rmi", f"rocmports-test/ci.{kind.lower()}"], check=True)


def test_from_a_failed_build_to_a_backtrace(small):
    cmake = """
        cmake_minimum_required(VERSION 3.21)
        project(app C)
        enable_testing()
        add_executable(app src/main.c)
        add_test(NAME app COMMAND app)
    """
    check = "#include <assert.h>\n__attribute__((noinline)) void check(int n) { assert(%s); }\n"
    main = write(small.cwd / "src/main.c", check % "wrong" + "int main(int n) { check(n); }")
    write(small.cwd / "CMakeLists.txt", cmake)
    port = "{id: app, source: ., build: {cmake: {}}, suites: {unit: {ctest: {}}}}"
    write(small.cwd / "rocm-ports.yaml", f"ports: [{port}]")
    cell = small.cells("app.test", "--suite=unit", status=1)["unit"]
    assert f"{main}:2:" in cell["reason"] and "/cache" not in cell["excerpt"]

    mend = "sed -i s/wrong/n/ $PORT_SOURCE/src/main.c && make && ctest && ! touch /source/x"
    with write(small.cwd.parent / "typed", mend).open() as keys:
        assert "100% tests passed" in small(*cell["shell"][1:], stdin=keys).stdout

    main.write_text(main.read_text().replace("wrong", "!n"))
    cell = small.cells("app.test", "--suite=unit", status=1)["unit"]
    assert f"{main}:2: " in cell["cases"][0]["message"]
    gdb = "gdb", "-batch", "-ex", "run", "-ex", "backtrace", "{build}/app"
    printed = small("app.exec", "--suite=unit", "--debug", "--", *gdb).stdout
    assert "SIGABRT" in printed and " in check" in printed


@pytest.mark.extended
def test_a_pip_ports_errors_and_environment(small):
    setup = "from setuptools import Extension, setup\n"
    setup += 'setup(name="app", packages=["app"], ext_modules=[Extension("app.c", ["app/c.c"])])'
    write(small.cwd / "setup.py", f"import absent\n{setup}")
    write(small.cwd / "app/__init__.py", "def f():\n    raise ValueError\n")
    write(small.cwd / "tests/test_f.py", "import app\ndef test_f():\n    app.f()\n")
    extension = write(small.cwd / "app/c.c", "int x = wrong;")
    port = "{id: app, source: ., build: {pip: ['{source}']}, suites: {unit: {pytest: [tests]}}}"
    write(small.cwd / "rocm-ports.yaml", f"ports: [{port}]")

    def failure():
        return small.cells("app.test", "--suite=unit", status=1)["unit"]

    cell = failure()
    assert "No module named 'absent'" in cell["reason"]
    assert "line 1, in <module>" in cell["excerpt"]
    small(*cell["shell"][1:])
    write(small.cwd / "setup.py", setup)
    assert f"{extension}:1:9: error" in failure()["reason"]
    write(extension, "int x;")
    cell = failure()
    assert f"{small.cwd}/app/__init__.py:2" in cell["cases"][0]["message"]
    keys = "python -c 'import app; print(app.__file__)' && pytest tests"
    with write(small.cwd.parent / "typed", keys).open() as file:
        printed = small(*cell["shell"][1:], stdin=file, status=1).stdout
    assert "/site-packages/app/__init__.py\n" in printed and "1 failed" in printed
