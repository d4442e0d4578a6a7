"""A new user's first try, on small projects that keep the awkward parts of eight public ones.

The user runs `init`, gives at most one answer as its message shows, and runs what it then prints.
"""

import shlex
import shutil
import zipfile
from dataclasses import dataclass, field

import pytest
import yaml

from tests.helpers.wheels import offer
from tests.support import WORKSPACES, commit, git, outcomes

GOOD = {"passed", "emulated", "rehearsed"}
HIPCC = "{rocm}/bin/hipcc"


@dataclass
class Try:
    project: str
    start: str = "."
    """The folder in which the user runs init."""
    asks: str = ""
    """The answer that init suggests, if it has to ask."""
    options: dict = field(default_factory=dict)
    """All the CMake options of the port, except those that name a place in ROCm."""
    packages: set = field(default_factory=set)
    gpu_test: str = ""
    """A test that must use the emulated GPU. With none, the program is too slow for that."""


TRIES = {
    "babelstream": Try(
        "BabelStream", asks="MODEL=hip", options={"MODEL": "hip"}, gpu_test="program"
    ),
    "rocm-examples": Try("rocm-examples", gpu_test="hip_saxpy"),
    "saxpy": Try("rocm-examples", "HIP-Basic/saxpy", gpu_test="program"),
    "mixbench": Try("mixbench"),
    "mixbench-hip": Try("mixbench", "mixbench-hip"),
    "kokkos": Try(
        "kokkos",
        options={
            "Kokkos_ENABLE_HIP": True,
            "Kokkos_ENABLE_TESTS": True,
            "Kokkos_ARCH_AMD_{GFX}": True,
        },
        packages={"rocthrust"},
        gpu_test="Kokkos_CoreUnitTest_HIP",
    ),
    "hipcub": Try(
        "hipCUB",
        options={"BUILD_TEST": True},
        packages={"rocprim", "libgtest-dev"},
        gpu_test="hipcub.ThreadOperations",
    ),
    "whisper.cpp": Try("whisper.cpp", options={"GGML_HIP": True}, gpu_test="test-whisper-cli-tiny"),
}
QUICK = {"babelstream", "saxpy", "whisper.cpp"}


def last_command(text):
    """Return the arguments of the indented command with which a message ends."""
    program, *arguments = shlex.split([n for n in text.splitlines() if n.startswith("    ")][-1])
    assert program.endswith("rocm-ports")
    return arguments


def first_try(cli, project, start=".", asks=""):
    """Return the port and the table. What init said is in `cli.said`."""
    top = shutil.copytree(WORKSPACES / "projects" / project, cli.cwd / project)
    cli.cwd = commit(top) / start
    done = cli("init", status=2 if asks else 0)
    if asks:
        answered = last_command(done.stderr)
        assert answered == ["init", "--set", asks] and not git(top, "status", "--porcelain")
        done = cli(*answered)
    cli.said = " ".join(done.stdout.split())
    assert "template" not in cli.said, done.stdout
    [port] = yaml.safe_load((cli.cwd / "rocm-ports.yaml").read_text())["ports"]
    assert (cli.cwd / port["source"]).resolve() == top
    cells = cli.cells(*last_command(done.stdout))
    assert not git(top, "diff", "--name-only")
    assert cells["audit"]["outcome"] == "passed"  # There is GPU code, and it is for the target.
    return port, cells


def assert_emulated(cells, test):
    """Nothing is red, each GPU suite has run, and `test` launched a kernel."""
    on_gpu = {suite: cell for suite, cell in cells.items() if cell["needs_gpu"]}
    assert set(outcomes(cells).values()) <= GOOD, outcomes(cells)
    assert set(outcomes(on_gpu).values()) == {"emulated"}
    cases = [case for cell in on_gpu.values() for case in cell["cases"] if case["name"] == test]
    assert {(case["outcome"], case["used_gpu"]) for case in cases} == {("passed", "yes")}


def assert_waits_for_a_gpu(cells):
    """The program's suite has not run and says so, and nothing is red."""
    found = outcomes(cells)
    assert found.pop("program") == "not-run" and cells["program"]["needs_gpu"]
    assert set(found.values()) <= GOOD - {"emulated"}, found


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.extended) for n in TRIES]
)
def test_a_cmake_project(warm_cli, name):
    wanted = TRIES[name]
    port, cells = first_try(warm_cli, wanted.project, wanted.start, wanted.asks)
    options = port["build"]["cmake"].items()
    assert {name: value for name, value in options if "{rocm}" not in str(value)} == wanted.options
    assert set(port["packages"]) == wanted.packages
    if wanted.gpu_test:
        assert_emulated(cells, wanted.gpu_test)
    else:
        assert_waits_for_a_gpu(cells)


@pytest.mark.extended
def test_a_python_package_whose_default_is_the_cpu(warm_cli, server):
    offer(server, "torch", "2.11.0+rocm7.2", page="/whl/rocm7.2/torch/")
    warm_cli.env["ROCMPORTS_MIRROR"] = f"download.pytorch.org={server.url}"
    port, cells = first_try(warm_cli, "bitsandbytes")
    assert port["env"] == {"CMAKE_ARGS": "-DCOMPUTE_BACKEND=hip"}
    assert set(port["packages"]) == {"hiprand", "hipsparse", "hipblaslt"}
    assert_emulated(cells, "tests.test_functional.test_quantize")
    [wheel] = warm_cli.cwd.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "bitsandbytes/libbitsandbytes_rocm72.so" in archive.namelist()
    assert "manylinux" in wheel.name
    assert any("PyTorch has no build for 7.2-debian" in w for w in warm_cli.record()["warnings"])


@pytest.mark.extended
@pytest.mark.parametrize("start", [".", "src"])
def test_a_makefile_for_another_site_whose_program_runs_for_long(warm_cli, start):
    port, cells = first_try(warm_cli, "Quicksilver", start)
    [(*make, compiler, compiling, linking)] = port["build"]["run"]
    assert (port["id"], make, compiler) == ("quicksilver", ["make", "-C", "src"], f"CXX={HIPCC}")
    assert "-DHAVE_HIP" in compiling and "MPI" not in compiling
    assert "without MPI" in warm_cli.said and "did not end in 30 s" in warm_cli.said
    assert linking == "LDFLAGS=-fgpu-rdc --hip-link --offload-arch={targets}"
    assert port["suites"]["program"]["run"] == ["{build}/src/qs"]
    assert_waits_for_a_gpu(cells)
