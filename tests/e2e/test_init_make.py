"""The suites that `init` writes for a Makefile, once it has tried them on an emulated GPU."""

import shutil

import pytest
import yaml

from tests.support import WORKSPACES, commit, outcomes, write

PROGRAM = """
    #include <hip/hip_runtime.h>

    __global__ void nothing() {}

    int main(int count, char **) {
      if (count < 2) return 1;
      nothing<<<1, 1>>>();
      return hipDeviceSynchronize();
    }
"""
BUILD = "app: app.hip\n\thipcc $< -o $@\n"


def port_after_init(cli, *flags):
    cli.said = cli("init", *flags).text
    return yaml.safe_load((cli.cwd / "rocm-ports.yaml").read_text())["ports"][0]


def test_amdclang_for_the_machines_own_gpu_with_a_rule_for_tests(warm_cli):
    top = shutil.copytree(WORKSPACES / "projects/rocm-examples", warm_cli.cwd / "examples")
    for path in top.rglob("CMakeLists.txt"):
        path.unlink()
    warm_cli.cwd = commit(top)
    port = port_after_init(warm_cli)
    assert port["build"]["run"] == [["make", "-C", "HIP-Basic/saxpy", "HIP_ARCHITECTURES={gfx}"]]
    assert outcomes(warm_cli.cells("saxpy.test")) == {"audit": "passed", "test": "emulated"}


@pytest.mark.extended
def test_tests_for_the_cpu_and_a_rule_that_knows_the_programs_arguments(warm_cli):
    write(warm_cli.cwd / "app.hip", PROGRAM)
    write(warm_cli.cwd / "unit.c", "int main(void) { return 0; }")
    write(warm_cli.cwd / "Makefile", f"{BUILD}run: app\n\t./app 1\ncheck: unit\n\t./unit")
    assert port_after_init(warm_cli)["build"]["run"] == [["make", "app", "unit"]]
    found = outcomes(warm_cli.cells("work.test"))
    assert found == {"audit": "passed", "check": "passed", "program": "emulated"}


@pytest.mark.extended
def test_a_program_that_needs_input_gets_no_suite(warm_cli):
    write(warm_cli.cwd / "app.hip", PROGRAM)
    write(warm_cli.cwd / "Makefile", BUILD)
    assert "suites" not in port_after_init(warm_cli) and "`app` failed" in warm_cli.said
    assert outcomes(warm_cli.cells("work.test")) == {"audit": "passed"}


@pytest.mark.extended
@pytest.mark.parametrize(
    ("ending", "rule", "suite"),
    [
        ('puts("FAIL") < 0', "", "program"),
        ('puts("Validation failed") < 0', "test: app\n\t./app", "test"),
        ("1", "", "program"),
    ],
)
def test_a_program_with_wrong_results_is_red(warm_cli, ending, rule, suite):
    program = PROGRAM.replace("if (count < 2) return 1;", "")
    write(warm_cli.cwd / "app.hip", program.replace("nize();", f"nize() || {ending};"))
    write(warm_cli.cwd / "Makefile", BUILD + rule)
    port_after_init(warm_cli)
    assert outcomes(warm_cli.cells("work.test", status=1))[suite] == "failed"


@pytest.mark.extended
def test_mpi_is_installed_for_a_program_that_cannot_do_without(warm_cli):
    write(warm_cli.cwd / "app.cpp", "#include <mpi.h>" + PROGRAM.replace("2)", "MPI_SUCCESS)"))
    write(warm_cli.cwd / "Makefile", "CXX = /absent/mpicxx\napp: app.cpp\n\t$(CXX) -xhip $< -o $@")
    assert port_after_init(warm_cli)["packages"] == ["libopenmpi-dev"]
    assert outcomes(warm_cli.cells("work.test")) == {"audit": "passed", "program": "emulated"}
