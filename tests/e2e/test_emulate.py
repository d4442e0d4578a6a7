"""Suites, commands and programs on emulated GPUs, under Debian's real ROCm."""

import json
import re
import shutil
from pathlib import Path

import pytest

from rocmports.results import junit
from tests.helpers.yaml_ports import cases
from tests.support import WORKSPACES, Cli, commit, git, outcomes, write

EMULATED = "--gpu-policy=emulated"
LACKING = "s_ttracedata"


def checkout(folder):
    return Cli(commit(shutil.copytree(WORKSPACES / "emulated-suites", folder)))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return checkout(tmp_path_factory.mktemp("emulated") / "work")


@pytest.fixture(scope="module")
def program(project):
    """The path of the built program."""
    project("kernels.build")
    steps = project.json("kernels.build", "--suite=build", "--dry-run")["steps"]
    programs = (Path(path, "build/program") for step in steps for path in step["outputs"])
    return next(filter(Path.is_file, programs))


def suite(project, name, *flags, status):
    return project.cells("kernels.test", f"--suite={name}", EMULATED, *flags, status=status)[name]


def messages(cell):
    return {case["name"]: case["message"] for case in cell["cases"]}


def test_with_no_gpu_only_the_suites_that_say_so_are_emulated(project):
    done = project("kernels.test", "--skip=*/*/*/rehearse")
    record = project.record()
    cells = {cell["id"].rpartition("/")[2]: cell for cell in record["cells"]}
    assert outcomes(cells) == {
        **dict.fromkeys(("audit", "bundle"), "passed"),
        **dict.fromkeys(("quick", "bundle-gpu"), "emulated"),
        **dict.fromkeys(("ctest", "gtest", "pytest"), "not-run"),
    }
    quick = cells["quick"]
    assert (quick["gpu_kind"], quick["metrics"]) == ("emulated", [])
    assert cases(quick) == cases(cells["bundle-gpu"]) == {"quick": "passed"}
    assert "triple" in quick["gpu_evidence"]

    last = "2 suites ran on an emulated GPU; 3 GPU suites did not run."
    assert done.stdout.splitlines()[-1].endswith(last)
    for name in ("report.html", "summary.md", "junit.xml"):
        assert "on an emulated GPU" in (record["folder"] / name).read_text()

    (archive,) = cells["bundle"]["archives"]
    noted = json.loads(Path(archive["manifest"]).read_text())["emulated"]["gfx1100"]
    assert noted["archive_sha256"] == archive["sha256"]
    assert noted["tests"] == {"quick from the bundle": ["quick"]}

    done = project("emulate", archive["path"], "--json", "--", "right")
    (cell,) = json.loads(done.stdout)["cells"]
    assert cell["outcome"] == "emulated"
    project("bundle.smoke", archive["path"], EMULATED, "--", "right")
    smoked = {cell["id"].rpartition("/")[2]: cell for cell in project.record()["cells"]}
    assert outcomes(smoked) == {"loads": "passed", "runs": "unsupported", "runs-on-gpu": "emulated"}
    project("bundle.smoke", archive["path"], "--gpu-policy=virtual", "--", "right", status=1)
    runs, on_gpu = project.record()["cells"][1:]
    assert "pass --gpu-policy emulated" in runs["reason"] and on_gpu["outcome"] == "unsupported"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("ctest", "{}"),
        ("gtest", "gtests/Kernel.{}"),
        ("pytest", "test_kernels.TestKernels.test_one[{}]"),
    ],
)
def test_each_test_gets_its_own_verdict(project, name, pattern):
    words = "right", "lacking", "overrun", "wrong"
    right, lacking, overrun, wrong = (
        pattern.format(word.title() if name == "gtest" else word) for word in words
    )
    others = {
        "ctest": {"fault": "failed", "only-hip-6": "passed", "slow": "passed"},
        "gtest": {
            "gtests/Kernel.LackingAndFailing": "infra",
            "gtests/KernelDeathTest.Expected": "passed",
        },
        "pytest": {},
    }[name]
    wanted = {right: "passed", lacking: "infra", overrun: "passed", wrong: "failed", **others}
    cell = suite(project, name, status=1)
    assert cases(cell) == wanted
    assert LACKING in messages(cell)[lacking]
    with_a_child = {"yes": 5, "program": 1}  # A death test launches in a process of its own.
    assert cell["gpu_use"] == (with_a_child if name == "gtest" else {"yes": len(wanted)})

    cell = suite(project, name, "--sanitize", status=1)
    assert cases(cell) == wanted | {overrun: "failed"}
    assert "the sanitizer found" in messages(cell)[overrun]
    assert "one_too_far" in messages(cell)[overrun]


def test_ctests_time_limits_are_stretched(project):
    cell = suite(project, "ctest", "--test=right", "--test=slow", status=0)
    log = (project.record()["folder"] / cell["log"]).read_text()
    assert re.findall(r"Test timeout computed to be: (\d+)", log) == ["1230", "20"]


def test_a_fault_is_the_programs_failure_and_names_its_kernel(project):
    for name, test in (("ctest", "fault"), ("gtest", "gtests/Fatal.Fault")):
        cell = suite(project, name, "--test", test, status=1)
        assert cell["reason"].startswith(f"{test}: ")
        assert "kernel triple" in cell["reason"] and "workgroup" in cell["reason"]


def test_what_the_emulator_lacks_is_never_excused(project, tmp_path):
    text = "- {test: '*Lacking*', reason: known}\n- {test: '*Wrong', reason: known}"
    known = write(tmp_path / "known.yaml", text)
    cell = suite(project, "gtest", "--expected-failures", known, status=3)
    assert cell["outcome"] == "infra" and LACKING in cell["reason"]
    assert cases(cell)["gtests/Kernel.LackingAndFailing"] == "infra"
    assert cases(cell)["gtests/Kernel.Wrong"] == "expected-failure"
    written = junit.read(project.record()["folder"] / "junit.xml")
    assert sorted(case.outcome for case in written) == sorted(cases(cell).values())


@pytest.mark.parametrize(
    ("word", "flags", "outcome", "reason"),
    [
        ("right", [], "emulated", ""),
        ("wrong", [], "failed", "exited with status 1"),
        ("nothing", [], "failed", "nothing shows that the GPU did the work"),
        ("lacking", [], "infra", LACKING),
        ("fault", [], "failed", "kernel triple"),
        ("overrun", ["--sanitize"], "failed", "the sanitizer found"),
        ("right", ["--gfx=gfx1030"], "failed", "has code for gfx1100, and none for gfx1030"),
    ],
)
def test_anyones_program(project, program, word, flags, outcome, reason):
    status = {"emulated": 0, "failed": 1, "infra": 3}[outcome]
    done = project("emulate", program, *flags, "--", word, status=status)
    (cell,) = project.record()["cells"]
    assert (cell["outcome"], cell["gpu_kind"]) == (outcome, "emulated")
    assert reason in cell["reason"]
    assert "1 suite ran on an emulated GPU" in done.stdout.splitlines()[-1]
    assert outcome != "emulated" or "| last = 189" in done.stdout


def test_a_command_of_the_users(project, program):
    def run(word, *flags, status):
        argv = "kernels.exec", EMULATED, f"--mount={program.parent}:/built", *flags, "--"
        return project(*argv, "env", "-i", "/built/program", word, status=status)

    done = run("right", status=0)
    assert done.stdout.endswith("last = 189\n") and "these GPUs are emulated" in done.text
    assert LACKING in run("lacking", status=3).stderr.splitlines()[-1]
    run("overrun", status=0)
    assert "one_too_far" in run("overrun", "--sanitize", status=1).stderr


def test_qualify_finds_what_a_release_broke(project):
    flags = "--rocm=6.4-debian,7.2-debian", "--suite=ctest", "--rechecks=1", EMULATED
    found = project.json("qualify", "kernels", *flags, status=1)
    assert [change["test"] for change in found["regressed"]] == ["only-hip-6"]
    assert not (found["vanished"] or found["slowed"] or found["notes"])
    again = found["regressed"][0]["command"][1:]
    (cell,) = project.json(*again, status=1)["cells"]
    assert (cell["gpu_kind"], cases(cell)) == ("emulated", {"only-hip-6": "failed"})


def test_bisect_finds_the_commit_that_made_a_kernel_wrong(tmp_path):
    project = checkout(tmp_path / "work")
    source, commits = project.cwd / "kernels.hip", []
    for old, new in (("// Launches", "// Starts"), ("kFactor = 3", "kFactor = 4"), ("// S", "//S")):
        source.write_text(source.read_text().replace(old, new))
        commits.append(git(commit(project.cwd), "rev-parse", "HEAD").strip())
    ends = "--good-ref", commits[0], "--bad-ref", commits[2]
    found = project.json("bisect", "kernels", *ends, "--suite=quick")
    assert (found["last_good"], found["first_bad"]) == (commits[0], commits[1])
