"""The runner on Windows' own Python, under Wine. Nothing here runs on Windows itself or on a GPU.

tests/workspaces/windows-tools/README.md names every stand-in.
"""

import json
import os
import shutil
import signal
import zipfile
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from tests.helpers import rocm_wheels
from tests.helpers.windows import CCACHE, INSTALLED, PYTHON, SOURCES, TARBALL, WINE, Windows, on_z
from tests.support import REPOSITORY, Cli, Server, eventually, outcomes, write

pytestmark = pytest.mark.extended

AMD = "https://stable.repo.amd.com/rocm/core/tarball"
ZIP = "whisper-rocm-10.0-gfx1100-windows-x86_64"


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    with closing(Windows(tmp_path_factory.mktemp("windows"))) as machine:
        machine.visual_studio(machine.drive / "Program Files (x86)")
        machine.runtime(machine.drive / "windows/system32/amdhip64_7.dll", "the driver")
        yield machine


@pytest.fixture(scope="module")
def mirror(windows):
    with Server() as server:
        server.files[f"/{TARBALL}"] = windows.rocm(windows.top / "rocm")
        yield server


def project(windows, mirror, name, settings=""):
    """The command in a project on drive C, whose path has a space and a letter beyond ASCII."""
    folder = shutil.copytree(SOURCES / "whisper", windows.drive / f"{name} ü")
    for file in ("LICENSE", "samples/jfk.wav", "model.bin"):
        write(folder / file, "A stand-in.")
    write(folder / "rocm-ports.yaml", f"mirror: ['{AMD}={mirror.url}']\n{settings}")
    # With this variable set, a run's record says that its GPUs are stand-ins.
    return windows.cli(folder, ROCMPORTS_DEV="stand-ins")


def on_linux(windows, path):
    return windows.drive / path.removeprefix("C:\\").replace("\\", "/")


def test_whisper_is_fetched_built_tested_bundled_and_reported(windows, mirror):
    user = project(windows, mirror, "whisper", "source: .\nmodel: model.bin\ngfx: gfx1100")
    found = user.json("whisper.test")
    cells = {cell["id"].rpartition("/")[2]: cell for cell in found["cells"]}
    passed = "audit", "transcribe-cpu", "transcribe", "bench", "ctest", "bundle", "bundle-gpu"
    assert outcomes(cells) == dict.fromkeys(passed, "passed") | {"rehearse": "unsupported"}
    assert "Linux" in cells["rehearse"]["reason"]
    assert "scale" in cells["transcribe"]["gpu_evidence"]
    folder = on_linux(windows, found["run_dir"])
    for suite in ("transcribe", "bundle-gpu"):
        assert "the stand-in of ROCm" in (folder / cells[suite]["log"]).read_text()
    runtimes = windows.drive.glob("users/*/**/builds/whisper-*/build-*/build/bin/amdhip64_7.dll")
    assert [path.stat().st_nlink for path in runtimes] == [1]  # Windows removes no link in use.
    assert "whisper/10.0/gfx1100/bench" in (folder / "report.html").read_text()

    archive = user.cwd / f"dist/{ZIP}.zip"
    names = {name.removeprefix(f"{ZIP}/") for name in zipfile.ZipFile(archive).namelist()}
    assert {"bin/whisper-cli.exe", "bin/ggml-hip.dll", "bin/amdhip64_7.dll"} <= names
    here = Cli(user.cwd)
    here("bundle.audit", archive, "--gfx=gfx1100")
    assert "gfx1151" in here("bundle.audit", archive, "--gfx=gfx1151", status=1).text

    again = user.json(
        "whisper.test", "--suite=transcribe", "--offline", "--gpu-policy=off", status=1
    )
    assert [cell["outcome"] for cell in again["cells"]] == ["not-run"]
    steps = {step["name"].rpartition("/")[2]: step["outcome"] for step in user.record()["steps"]}
    assert (steps["unpack"], steps["build"]) == ("reused", "passed")  # Nothing tells what it read.

    write(user.cwd / "scale.cu", "#error The edit was seen.")
    assert "The edit was seen" in user("whisper.build", status=1).text


def test_a_yaml_port_goes_from_linux_to_a_windows_runner_and_back(windows, mirror):
    settings = """
        runner: [windows-gfx1100=radeon, gfx1100=linux-radeon]
        ports:
        - id: small
          source: .
          build: {cmake: {GGML_HIP: "ON", GGML_OPENMP: "OFF", BUILD_SHARED_LIBS: "ON"}}
          suites:
            gpu: {run: ["{build}/bin/whisper-cli"], gpu: true}
            cpu: {run: ["{build}/bin/whisper-cli", --no-gpu], gpu: true}
          bundle: {programs: [whisper-cli]}
    """
    user = project(windows, mirror, "yaml", settings.replace("\n        ", "\n"))
    planner = Cli(user.cwd)
    user.env["HIP_PATH"] = on_z(windows.top / "rocm")  # The plan's release wins over this one.
    planner("matrix.export", "--os=windows", "--gpu-policy=required")
    (job,) = json.loads((user.cwd / "runs/matrix/github.json").read_text())["builds"]
    assert job["runner"] == ["radeon"]
    part = "matrix.run", "runs/matrix", "--part", job["parts"]
    assert "cannot run" in user(*part, "--devices=0", status=3).stdout  # That is the gfx1151.
    assert "passed" in user(*part, status=1).stdout
    cells = planner.cells("matrix.merge", "runs/matrix", status=1)
    expected = dict.fromkeys(("audit", "gpu", "bundle"), "passed")
    assert outcomes(cells) == expected | {"cpu": "failed", "rehearse": "unsupported"}
    assert "nothing shows that the GPU did the work" in cells["cpu"]["reason"]
    assert (user.cwd / "runs/matrix" / cells["cpu"]["log"]).is_file()
    (made,) = cells["bundle"]["archives"]
    assert made["withheld"].endswith("/cpu is failed") and not (user.cwd / "dist").exists()
    assert Path(made["path"]).is_relative_to(user.cwd) and zipfile.is_zipfile(made["path"])


LISTS = """
    cmake_minimum_required(VERSION 3.21)
    project(small CXX)
    find_package(hip REQUIRED)
    add_compile_options(-Werror=documentation)
    add_library(host OBJECT main.cpp number.cpp)
    add_executable(app scale.cu)
    set_source_files_properties(scale.cu PROPERTIES LANGUAGE CXX)
    target_link_libraries(app host hip::device)
"""
MAIN = """
    #include <cstdio>
    #include "word.h"
    int number(int);
    int main() { printf("says %s %d", WORD, number(0)); }
"""
NUMBER = "/// @param {} Any.\nint number(int unused) {{ return {}; }}\n"


def small_project(windows, name, suites):
    """The command in a CMake project of three files, of which one has a kernel."""
    user = windows.cli(windows.drive / f"{name} ü", HIP_PATH=on_z(windows.top / "rocm"))
    user.env["ROCMPORTS_CACHE_DIR"] = f"C:/{name} cache ü"
    port = {"id": "small", "source": ".", "build": {"cmake": {}}, "suites": suites}
    write(user.cwd / "rocm-ports.yaml", json.dumps({"gfx": "gfx1100", "ports": [port]}))
    write(user.cwd / "CMakeLists.txt", LISTS)
    write(user.cwd / "main.cpp", MAIN)
    write(user.cwd / "word.h", '#define WORD "one"')
    write(user.cwd / "number.cpp", NUMBER.format("unused", 1))
    shutil.copy(SOURCES / "whisper/scale.cu", user.cwd)
    return user


def logs_of_a_run(user, *flags, status=0):
    user("small.test", "--suite=app", *flags, status=status)
    return "".join(path.read_text() for path in (user.record()["folder"] / "logs").iterdir())


def test_wheels_are_installed_and_built_with_the_older_toolset(windows, mirror):
    shutil.copytree(windows.top / "rocm", tree := windows.top / "for wheels")
    write(tree / ".info/version", "10.2.0\n")
    rocm_wheels.publish(mirror, tree, "10.2.0", ["gfx1100"], "win_amd64")
    user = small_project(windows, "wheels", {"app": {"run": ["{build}/app"]}})
    del user.env["HIP_PATH"]
    flags = "--rocm=10.2-pip", f"--mirror=stable.repo.amd.com={mirror.url}"
    logs = logs_of_a_run(user, *flags)
    assert "says one 1" in logs and "/rocm/10.2-pip-" in logs
    assert user.record()["cells"][0]["rocm_version"] == "10.2.0"

    user.env |= {"VSCMD_ARG_TGT_ARCH": "x64", "VCToolsInstallDir": r"C:\MSVC\14.51.36231\\"}
    user.env |= {"LIB": on_z(windows.libraries), "WINEPATH": windows.tools}
    write(tree / ".info/version", "7.1.1\n")
    said = user("small.test", "--rocm-path", on_z(tree), status=3).stderr
    assert "MSVC 14.51.36231 clashes" in " ".join(said.split())


def test_ccache_spares_untouched_files_and_hides_no_edit(windows, mirror):
    user = small_project(windows, "warm", {"app": {"run": ["{build}/app"]}})
    # ccache splits the guard's command at spaces, and both of its paths have one here.
    (windows.drive / "Program Files/Python").symlink_to(INSTALLED)
    for name in ("rocmports", "frameworks", "docker"):
        shutil.copytree(REPOSITORY / name, windows.drive / "rocm ports" / name)
    user.program = [*WINE, r"C:\Program Files\Python\python.exe", "-m", "rocmports"]
    user.env |= {"PYTHONPATH": r"C:\rocm ports", "WINEPATH": on_z(CCACHE)}
    statistics = windows.drive / "statistics"

    def run(status=0):
        """Return the logs, and those of the project's files that came from the cache."""
        statistics.unlink(missing_ok=True)
        logs = logs_of_a_run(user, "--env=CCACHE_STATSLOG=C:/statistics", status=status)
        hits = (each for each in statistics.read_text().split("# ") if "_cache_hit" in each)
        names = {PureWindowsPath(each.splitlines()[0]).name for each in hits}
        return logs, names & {"main.cpp", "number.cpp", "scale.cu"}

    logs, spared = run()
    assert "says one 1" in logs and not spared
    write(user.cwd / "number.cpp", NUMBER.format("unused", 2))
    logs, spared = run()
    assert "says one 2" in logs and spared == {"main.cpp", "scale.cu"}
    write(user.cwd / "word.h", '#define WORD "two"')
    logs, spared = run()
    assert "says two 2" in logs and spared == {"number.cpp", "scale.cu"}
    write(user.cwd / "number.cpp", NUMBER.format("absent", 2))  # Only a comment differs.
    assert "'absent' not found" in run(status=1)[0]


def test_an_incremental_build_compiles_only_what_was_edited(windows, mirror):
    user = small_project(windows, "loop", {"app": {"run": ["{build}/app"]}})
    assert logs_of_a_run(user, "--incremental").count("Building CXX") == 3
    write(user.cwd / "word.h", '#define WORD "two"')
    logs = logs_of_a_run(user, "--incremental")
    assert "says two 1" in logs and logs.count("Building CXX") == 1


def test_suites_see_nothing_that_others_wrote_in_the_build_folder_or_at_home(windows, mirror):
    script = """
        import os, pathlib
        assert os.path.exists("app.exe")
        for folder in (".", pathlib.Path.home(), os.environ["LOCALAPPDATA"]):
            assert not pathlib.Path(folder, "mark").exists(), folder
        for folder in (".", pathlib.Path.home(), os.environ["LOCALAPPDATA"]):
            pathlib.Path(folder, "mark").touch()
    """
    suite = {"run": [on_z(PYTHON), "{source}/mark.py"]}
    user = small_project(windows, "apart", {"first": suite, "second": suite})
    write(user.cwd / "mark.py", script)
    cells = user.cells("small.test", "--suite=first,second")
    assert outcomes(cells) == {"first": "passed", "second": "passed"}
    assert not [*windows.drive.glob("apart*/**/mark"), *windows.drive.glob("users/**/mark")]


def test_an_output_is_searched_whatever_its_size_and_a_missing_program_fails(windows, mirror):
    def printing(count):
        script = f"print('x' * {count}); print('done')"
        return {"run": [on_z(PYTHON), "-c", script], "expect": "x\\ndone$"}

    suites = {"small": printing(1), "huge": printing(17 << 20), "absent": {"run": ["absent"]}}
    user = small_project(windows, "printing", suites)
    cells = user.cells("small.test", "--suite=small,huge,absent", status=1)
    assert outcomes(cells) == {"small": "passed", "huge": "passed", "absent": "failed"}


def test_missing_build_tools_are_one_message_before_any_download(windows, mirror):
    user = project(windows, mirror, "bare", "source: .\ncache-dir: cache")
    user.env["VSCMD_ARG_TGT_ARCH"] = "x64"  # A prompt that has none of the tools.
    mirror.requests.clear()
    line = user("whisper.build", status=3).stderr.splitlines()[-1]
    assert "Visual Studio's C++ tools, a Windows SDK, cmake, ninja" in line
    assert not mirror.requests and not (user.cwd / "runs").exists()


def test_the_doctor_tries_a_kernel_on_an_installed_rocm(windows, mirror):
    user = windows.cli(windows.drive / "doctor", HIP_PATH=on_z(windows.top / "rocm"))
    checks = {check["name"]: check for check in user.json("doctor", "--gfx=gfx1151")["checks"]}
    assert {checks[name]["status"] for name in ("tools", "driver", "gpus", "kernel")} == {"ok"}
    assert checks["gpus"]["detail"] == "0: gfx1151, 1: gfx1100"
    assert "compiles every file" in checks["ccache"]["detail"] and "strace" not in checks


def sleepers(word):
    """The processes whose command line has that word."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] * (word.encode() in path.read_bytes())
        except OSError:
            continue
    return found


def test_a_killed_runner_leaves_no_process_and_no_lock(windows, mirror):
    word = f"sleeper-{os.getpid()}"
    user = windows.cli(windows.drive / "killed", ROCMPORTS_ROCM_PATH=on_z(windows.top / "rocm"))
    user.env["ROCMPORTS_CACHE_DIR"] = "C:/killed-cache"
    script = f"""
        import subprocess, sys, time
        argv = [sys.executable, "-c", "import time; time.sleep(600)", "{word}"]
        subprocess.Popen(argv, creationflags=subprocess.DETACHED_PROCESS)
        time.sleep(600)
    """
    write(user.cwd / "wait.py", script)
    suites = {"wait": {"run": [on_z(PYTHON), "wait.py"]}}
    port = {"id": "idle", "source": ".", "suites": suites}
    write(user.cwd / "rocm-ports.yaml", json.dumps({"ports": [port]}))
    with user.start("run") as runner:
        try:
            eventually(lambda: sleepers(word) or runner.poll() is not None)
            assert runner.poll() is None, runner.stderr.read()
            user("runner.clean", "--older-than=0s")
            assert list(windows.drive.glob("killed-cache/builds/*/source-*/source/wait.py"))
        finally:
            runner.send_signal(signal.SIGKILL)
    eventually(lambda: not sleepers(word), seconds=30)
    user("runner.clean", "--older-than=0s")
    assert not list(windows.drive.glob("killed-cache/builds/*"))

    assert "timed out" in user("run", "--timeout=3s", status=1).text
    assert not sleepers(word)
