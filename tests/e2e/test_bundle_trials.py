"""Bundles are tried as a user would run them. No test here has a real GPU."""

import json
from pathlib import Path

import pytest

from tests.helpers.lone_bundle import EXPECTED, with_lone_port
from tests.support import Cli, outcomes, write

ROCM = "--rocm=7.2-debian", "--gfx=gfx1100"
PROGRAM = r"""
    #include <hip/hip_runtime.h>
    #include <chrono>
    #include <cstdio>
    #include <cstdlib>
    #include <string>

    __global__ void first(int *p) { *p = 42; }
    __global__ void second(int *p) { *p = 43; }

    int main(int count, char **words) {
        std::string how = words[1];
        int *p, result = 0;
        if (!getenv("USE_GPU") || !fopen(words[2], "r") || hipMalloc(&p, 4)) return 2;
        auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
        do {
            first<<<1, 1>>>(p);
            (void)hipMemcpy(&result, p, 4, hipMemcpyDeviceToHost);
        } while (std::chrono::steady_clock::now() < end);
        bool has_extra = fopen(BUILD "/extra.bin", "r");
        if (how == "optional" && has_extra) second<<<1, 1>>>(p);
        if (how == "late" && has_extra && result == 42) second<<<1, 1>>>(p);
        (void)hipDeviceSynchronize();
        return how == "needed" && !has_extra;
    }
"""
PORT = """
    ports:
      - id: app
        source: source
        build: {run: [[hipcc, '-DBUILD="{build}"', app.hip, -o, app]]}
        bundle: {programs: [app]}
        suites:
"""
SUITE = "{run: ['{build}/app', HOW, model.bin], cwd: data, env: {USE_GPU: '1'}, gpu: true, MORE}"


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("trials"))
    write(cli.cwd / "source/app.hip", PROGRAM)
    write(cli.cwd / "source/extra.bin")
    write(cli.cwd / "source/data/model.bin")
    return cli


def tried(cli, suite, *ways, more="emulate: true", status=0):
    """Return the cell of `suite` and the manifest, with a GPU suite for each way to run."""
    lines = (
        f"{' ' * 10}{how}: {SUITE.replace('HOW', how).replace('MORE', more)}\n" for how in ways
    )
    write(cli.cwd / "rocm-ports.yaml", PORT + "".join(lines))
    cell = cli.cells("app.test", *ROCM, f"--suite={suite}", status=status)[suite]
    return cell, json.loads(Path(cell["archives"][0]["manifest"]).read_text())


def test_the_manifest_says_rehearsed_only_while_every_command_is(cli):
    cell, described = tried(cli, "rehearse", "timed")
    assert cell["outcome"] == "rehearsed" and described["rehearsed"]["gfx1100"]["kernels"] == 1

    cell, described = tried(cli, "rehearse", "optional", "timed", status=1)
    assert "the bundle does not launch _Z6secondPi" in cell["reason"]
    assert "rehearsed" not in described


@pytest.mark.extended
@pytest.mark.parametrize("declared", ["ignores", "exits"])
def test_a_bundle_must_end_as_the_program_does(cli, declared):
    cell, described = tried(
        cli, "rehearse", "needed", more=f"on-wrong-results: {declared}", status=1
    )
    assert "status 1" in cell["reason"] and "as built" in cell["reason"]
    assert "rehearsed" not in described


@pytest.mark.extended
def test_an_emulated_trial_must_launch_the_kernels_of_the_program(cli):
    cell, described = tried(cli, "bundle-gpu", "timed", "late", status=1)
    assert {case["name"]: case["outcome"] for case in cell["cases"]} == {
        "timed": "passed",
        "late": "failed",
    }
    assert "does not launch _Z6secondPi" in cell["reason"]
    assert list(described["emulated"]["gfx1100"]["tests"].values()) == [["timed"]]


@pytest.mark.extended
def test_a_container_has_only_the_archive_and_the_named_inputs(warm_cli):
    cells = with_lone_port(warm_cli, "gfx1100").cells("app.test", *ROCM, status=1)
    assert outcomes(cells) == EXPECTED
