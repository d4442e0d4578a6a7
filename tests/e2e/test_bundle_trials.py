"""Bundles are tried as a user would run them. No test here has a real GPU."""

import json
from pathlib import Path

import pytest

from rocmports.gpus.virtual import trace
from rocmports.scheduler.command import TRACE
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
        bool has_extra = how != "starts" && how != "sound" && fopen(BUILD "/extra.bin", "r");
        if (how == "optional" && has_extra) second<<<1, 1>>>(p);
        if (how == "late" && has_extra && result == 42) second<<<1, 1>>>(p);
        (void)hipDeviceSynchronize();
        if (how == "checks") return !has_extra || result != 42;
        if (how == "starts") return system(BUILD "/tool") || result != 42;
        if (how == "sound") return result != 42;
        if (result == 42) puts("PASSED");
        return how == "needed" && !has_extra;
    }
"""
PORT = """
    ports:
      - id: app
        source: source
        build: {run: [[hipcc, '-DBUILD="{build}"', app.hip, -o, app], [cp, /bin/true, tool]]}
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


def tried(cli, suite, *ways, more="emulate: true", status=0, wrapper=""):
    """Return the cell of `suite` and the manifest, with a GPU suite for each way to run."""
    lines = (
        f"{' ' * 10}{how}: {SUITE.replace('HOW', how).replace('MORE', more)}\n" for how in ways
    )
    suites = "".join(lines).replace("{run: [", "{run: [" + wrapper)
    write(cli.cwd / "rocm-ports.yaml", PORT + suites)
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
    assert "status 1" in cell["reason"] and "unbundled" in cell["reason"]
    assert "rehearsed" not in described


@pytest.mark.extended
def test_a_lacking_file_does_not_pass_for_a_wrong_result(cli):
    ways = "checks", "starts", "sound"
    cell, _ = tried(cli, "rehearse", *ways, more="on-wrong-results: exits", status=1)
    assert sorted(case["message"].partition(",")[0] for case in cell["cases"]) == [
        "checks: the bundle cannot find extra.bin",
        "starts: the bundle cannot find tool",
    ]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("how", "advice"), [("needed", "Add the missing files"), ("sound", "declare on-wrong-results")]
)
def test_the_advice_is_one_that_mends_the_suite(cli, how, advice):
    cell, _ = tried(cli, "rehearse", how, status=1)
    assert cell["reason"].startswith(f"{how}: ") and advice in cell["reason"]
    assert "emulate" not in cell["reason"]


@pytest.mark.extended
def test_a_wrapped_program_is_tried_and_the_manifest_counts_every_command(cli):
    wrapper = "env, 'LD_LIBRARY_PATH={build}', timeout, '60', "
    cell, described = tried(cli, "rehearse", "timed", "late", wrapper=wrapper)
    assert described["rehearsed"]["gfx1100"]["launches"] == cell["rehearsal"]["launches"]
    cell, _ = tried(cli, "bundle-gpu", "timed", "needed", wrapper=wrapper, status=1)
    found = {case["name"]: case["outcome"] for case in cell["cases"]}
    assert found == {"timed": "passed", "needed": "failed"}


@pytest.mark.extended
def test_named_files_of_the_ports_image_are_copied(cli):
    suites = """
          etc: {run: ['{build}/app', timed, /etc/python3/debian_config], gpu: true}
          cwd: {run: ['{build}/app', timed, debian_defaults], cwd: /usr/share/python3, gpu: true}
        env: {USE_GPU: '1'}
    """
    write(cli.cwd / "rocm-ports.yaml", PORT.rstrip() + suites)
    assert outcomes(cli.cells("app.test", *ROCM, "--suite=rehearse")) == {"rehearse": "rehearsed"}


@pytest.mark.extended
def test_keep_used_needs_the_expected_output_of_a_rehearsal(cli):
    flags = "app.bundle", *ROCM, "--suite=bundle", "--keep-used", "--gpu-policy=virtual"
    suite = SUITE.replace("HOW", "timed").replace("MORE", "expect: PASSED")
    port = f"{PORT}{' ' * 10}timed: {suite}\n"
    write(cli.cwd / "rocm-ports.yaml", port)
    cell = cli.cells(*flags, status=1)["bundle"]
    assert "matches 'PASSED'" in cell["reason"] and not cell.get("archives")

    command = "[env, USE_GPU=1, '{build}/app', timed, data/model.bin]"
    write(cli.cwd / "rocm-ports.yaml", port.replace("[app]}", f"[app], commands: [{command}]}}"))
    assert cli.cells(*flags, "--format=tar.zst")["bundle"]["archives"]
    assert "learnt nothing from the GPU suite timed" in "".join(cli.record()["warnings"])


@pytest.mark.extended
def test_the_code_of_a_program_that_no_command_runs_is_loaded(cli):
    build = "[hipcc, '-DBUILD=\"\"', app.hip, -o, tool]"
    port = PORT.replace("[cp, /bin/true, tool]", build).replace("[app]}", "[app, tool]}")
    suite = SUITE.replace("HOW", "timed").replace(", MORE", "")
    write(cli.cwd / "rocm-ports.yaml", f"{port}{' ' * 10}timed: {suite}\n")
    folder = cli.cwd / cli.json("app.test", *ROCM, "--suite=rehearse")["run_dir"]
    (log,) = folder.glob(f"**/*load-the-bundle*/**/{TRACE}")
    assert any("tool-" in name for name in trace.read(log).files)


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


@pytest.mark.extended
@pytest.mark.parametrize("mode", ["xnack+", "xnack-"])
def test_only_the_code_for_the_gpus_mode_is_loaded(cli, mode):
    both = "hipcc, '--offload-arch=gfx90a:xnack+,gfx90a:xnack-',"
    suite = SUITE.replace("HOW", "timed").replace("MORE", "")
    port = f"{PORT.replace('hipcc,', both)}{' ' * 10}timed: {suite}\n"
    write(cli.cwd / "rocm-ports.yaml", port)
    cells = cli.cells("app.test", ROCM[0], f"--gfx=gfx90a:{mode}", "--suite=rehearse")
    assert outcomes(cells) == {"rehearse": "rehearsed"}
