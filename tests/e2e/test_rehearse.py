"""Rehearsals under Debian's real ROCm runtimes. No kernel computes anything here."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from rocmports.gpus.virtual import trace
from tests.helpers.rehearsal import ROWS, behaviours, with_trial_port
from tests.support import REPOSITORY, WORKSPACES, outcomes, write

ROW = "7.2-debian"
KERNEL = "_Z6answerPi"
ASKS_AT_THE_START = """
    #include <fcntl.h>
    #include <sys/ioctl.h>
    __attribute__((constructor)) void ask(void) {
        ioctl(open("/dev/kfd", O_RDWR), _IOWR('K', 0x7e, int), &(int){0});
    }
"""


def rehearse(cli, *words, flags=(), status=0):
    program = behaviours(cli, ROW)
    done = cli("rehearse", program, "--rocm", ROW, *flags, "--json", "--", *words, status=status)
    (cell,) = json.loads(done.stdout)["cells"]
    return cell


@pytest.mark.parametrize("port", [REPOSITORY / "examples", WORKSPACES / "released/a37dc49"])
def test_saxpy_is_rehearsed_and_never_passes(warm_cli, port):
    shutil.copytree(port / "saxpy", warm_cli.cwd, dirs_exist_ok=True)
    rows = list(ROWS) if port.name == "examples" else [ROW]
    flags = "--rocm", ",".join(rows), "--source=source", "--gpu-policy=virtual"
    done = warm_cli("saxpy.test", *flags)
    record = warm_cli.record()
    assert [cell["outcome"] for cell in record["cells"]] == ["passed", "rehearsed"] * len(rows)
    for cell in record["cells"][1::2]:
        assert (cell["gpu_kind"], cell["kernels"]) == ("virtual", 1)
        assert cell["rehearsal"]["kernels"] == ["_Z6kernelPf"]
        assert not (cell["cases"] or cell["metrics"] or cell["gpu_evidence"])
    assert done.stdout.splitlines()[-1].endswith("did not run on a real GPU.")
    junit = (record["folder"] / "junit.xml").read_text()
    assert junit.count('<skipped message="rehearsed: ') == len(rows)


@pytest.mark.parametrize("row", ROWS)
def test_a_build_for_another_target_fails_and_both_are_named(warm_cli, row):
    program, own = behaviours(warm_cli, row), ROWS[row]
    flags = "--rocm", row, f"--gfx={own},gfx1030"
    done = warm_cli("rehearse", program, *flags, "--", "launch", status=1)
    sound, other = warm_cli.record()["cells"]
    assert (sound["outcome"], other["outcome"]) == ("rehearsed", "failed")
    assert f"behaviours has code for {own}, and none for gfx1030" in other["reason"]
    assert "answer" in done.stdout.split() and "passed" not in done.stdout


@pytest.mark.parametrize(
    ("words", "flags", "outcome", "reason"),
    [
        ("launch exit", [], "failed", "rocm-ports emulate"),
        ("launch exit", ["--on-wrong-results=exits"], "rehearsed", "then exited with status 1"),
        ("launch greedy", [], "failed", "refused the launch of greedy"),
        ("launch greedy-by-name", [], "failed", "refused a launch"),
        ("launch second-runtime launch", [], "failed", "refused a launch (hipModuleLaunchKernel"),
        ("cache death-test launch", [], "rehearsed", "1 kernel"),
        ("list say Leaving fail", [], "failed", 'it said "Leaving"'),
        ("launch abort", ["--on-wrong-results=aborts"], "rehearsed", "as far as it got"),
        ("launch wait", ["--on-wrong-results=waits", "--timeout=20"], "rehearsed", "as far as"),
        ("launch wait", ["--timeout=20"], "failed", "ran out of time"),
        ("launch abort", [], "failed", "crashed"),
        ("launch fault", ["--on-wrong-results=aborts"], "failed", "SIGSEGV"),
        ("copy", [], "failed", "no kernel of its own"),
        ("", [], "failed", "never opened the GPU"),
        ("launch load /absent/more.hsaco", [], "failed", "more.hsaco"),
        ("launch load /etc/passwd", [], "failed", "could not load"),
    ],
)
def test_how_a_program_ends(warm_cli, words, flags, outcome, reason):
    cell = rehearse(warm_cli, *words.split(), flags=flags, status=int(outcome == "failed"))
    assert cell["outcome"] == outcome and reason in cell["reason"]


@pytest.mark.parametrize(("task", "success"), [("rehearse", "rehearsed"), ("emulate", "emulated")])
def test_an_unknown_request_counts_only_if_the_program_then_fails(warm_cli, task, success):
    start = task, behaviours(warm_cli, ROW), "--rocm", ROW, "--", "ask", "launch"
    assert success in warm_cli(*start).stdout
    warm_cli(*start, "fail", status=3)
    assert "unanswered: ioctl 0x7f on /dev/kfd" in warm_cli.record()["cells"][0]["reason"]
    warm_cli(*start, "load", "/absent/more.hsaco", "fail", status=1)
    assert "looked for /absent/more.hsaco" in warm_cli.record()["cells"][0]["reason"]


def test_an_unknown_request_that_the_runtime_can_do_without_excuses_no_failure(warm_cli):
    source, library = write(warm_cli.cwd / "ask.c", ASKS_AT_THE_START), warm_cli.cwd / "ask.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    flags = f"--engine-arg=--volume={library}:/ask.so", "--env=LD_PRELOAD=/ask.so"
    cell = rehearse(warm_cli, "launch", "fault", flags=flags, status=1)
    assert cell["outcome"] == "failed" and "SIGSEGV" in cell["reason"]
    logs = warm_cli.record()["folder"].rglob("virtual-gpu.log")
    assert [len(trace.read(log).unanswered) for log in logs] == [1, 1]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("$0 launch fault", "behaviours crashed (SIGSEGV"),
        ("$0 launch signal 15", "behaviours was ended by a signal (SIGTERM)"),
        ("$0 launch; $0 list fail", "behaviours exited with status 1"),
        ("env -i $0 launch greedy", "refused the launch of greedy"),
    ],
)
def test_a_script_that_exits_0_hides_nothing(warm_cli, script, reason):
    flags = "--rocm", ROW, "--", "-c", f"{script}; true", behaviours(warm_cli, ROW)
    done = warm_cli("rehearse", "sh", *flags, status=1)
    assert ("Backtrace:" in done.stdout) == ("fault" in script)
    assert reason in warm_cli.record()["cells"][0]["reason"]


def test_a_mode_that_is_asked_for_is_the_gpus(warm_cli):
    flags = "--rocm=5.7-debian", "--gfx=gfx90a:xnack+", "--", "list", "launch", "fail"
    warm_cli("rehearse", behaviours(warm_cli, "5.7-debian"), *flags, status=1)
    (cell,) = warm_cli.record()["cells"]
    assert "found gfx90a:sramecc+:xnack+" in cell["cases"][0]["message"]


def test_an_override_may_only_name_a_target_of_the_same_family(warm_cli):
    flags = "--rocm", ROW, "--gfx=gfx1102,gfx1201", "--env=HSA_OVERRIDE_GFX_VERSION=11.0.0"
    warm_cli("rehearse", behaviours(warm_cli, ROW), *flags, "--", "launch", status=1)
    relative, stranger = warm_cli.record()["cells"]
    assert (relative["outcome"], stranger["outcome"]) == ("rehearsed", "failed")
    assert "gfx1201 was given code for gfx1100" in stranger["reason"]


def test_a_runtime_that_does_not_know_the_target_is_not_the_programs_fault(warm_cli):
    program = behaviours(warm_cli, "5.7-debian")
    flags = "--rocm=5.7-debian", "--gfx=gfx1201", "--", "launch"
    warm_cli("rehearse", program, *flags, status=3)
    (cell,) = warm_cli.record()["cells"]
    assert cell["outcome"] == "infra" and "does not serve this ROCm" in cell["reason"]


def test_a_suite_that_aborts_on_wrong_results_and_a_shell(warm_cli):
    flags = "--rocm", ROW, "--gpu-policy=virtual"
    cell = with_trial_port(warm_cli).cells("trial.test", *flags)["launch"]
    assert cell["outcome"] == "rehearsed" and "as far as it got" in cell["reason"]
    mount = f"--mount={behaviours(warm_cli, ROW)}:/behaviours"
    done = warm_cli(
        "trial.exec", *flags, "--gfx=gfx942,gfx1151", mount, "--", "/behaviours", "list"
    )
    assert [line[6:].partition(":")[0] for line in done.stdout.splitlines()] == [
        "gfx1151",
        "gfx942",
    ]


def test_a_bundle_is_rehearsed_and_its_manifest_says_so(warm_cli):
    flags = "trial.bundle", "--rocm", ROW
    cell = with_trial_port(warm_cli).cells(*flags)["rehearse"]
    assert (cell["outcome"], cell["rehearsal"]["kernels"]) == ("rehearsed", [KERNEL])
    (archive,) = cell["archives"]
    recorded = json.loads(Path(archive["manifest"]).read_text())["rehearsed"]["gfx1100"]
    assert (recorded["archive_sha256"], recorded["launches"]) == (archive["sha256"], 1)

    unlike = warm_cli.cells(*flags, "--suite=unlike", status=1)["unlike"]
    assert unlike["outcome"] == "failed" and "the bundle launches _Z6greedyv" in unlike["reason"]
    assert all(
        "pack" not in s["name"] for s in warm_cli.record()["steps"] if s["outcome"] == "passed"
    )

    done = warm_cli("rehearse", archive["path"], "--gfx=gfx1100,gfx942", "--", "launch", status=1)
    assert [cell["outcome"] for cell in warm_cli.record()["cells"]] == ["rehearsed", "failed"]
    assert "has code for gfx1100, and none for gfx942" in done.stdout


def test_anyones_tarball_runs_its_only_program(warm_cli):
    with tarfile.open(warm_cli.cwd / "theirs.tar.gz", "w:gz") as tar:
        tar.add(behaviours(warm_cli, ROW), "theirs-1.0/bin/behaviours")
    warm_cli("rehearse", "theirs.tar.gz", "--rocm", ROW, "--", "launch")
    assert warm_cli.record()["cells"][0]["rehearsal"]["kernels"] == [KERNEL]


@pytest.mark.extended
def test_whisper_is_rehearsed(warm_cli):
    flags = "--rocm=6.4-debian", "--gpu-policy=virtual", "--suite=transcribe,bench"
    cells = warm_cli.cells("whisper.test", *flags)
    assert outcomes(cells) == {"transcribe": "rehearsed", "bench": "rehearsed"}
    assert any("TensileLibrary" in name for name in cells["transcribe"]["rehearsal"]["files"])


@pytest.mark.extended
def test_superbench_is_rehearsed_where_debian_has_kernel_data(warm_cli):
    flags = "superbench.test", "--rocm", ROW, "--gpu-policy=virtual"
    cells = warm_cli.cells(*flags, "--suite=gemm,hipblaslt,stream")
    assert outcomes(cells) == dict.fromkeys(("gemm", "hipblaslt", "stream"), "rehearsed")
    assert not any(cell["metrics"] for cell in cells.values())
    cell = warm_cli.cells(*flags, "--suite=hipblaslt", "--gfx=gfx942", status=None)["hipblaslt"]
    assert cell["outcome"] == "unsupported" and "gfx942" in cell["reason"]
