"""Flags, variables and the settings file; selection; and the entry points."""

import json

import pytest

from tests.support import BIN, REPOSITORY, write

PLAN = "run", "--port", "whisper", "--suite", "audit", "--dry-run"


def ids(cli, *argv):
    return [cell["id"] for cell in cli.json(*argv)["cells"]]


def test_flags_are_over_variables_over_the_file(cli):
    write(cli.cwd / "rocm-ports.yaml", "rocm: 7.10\ngfx: 1100")
    assert ids(cli, *PLAN) == ids(cli, *PLAN, "--rocm") == ["whisper/7.10/gfx1100/audit"]
    cli.env["ROCMPORTS_ROCM"] = "v7.0"
    assert ids(cli, *PLAN) == ["whisper/7.0/gfx1100/audit"]
    assert ids(cli, *PLAN, "--rocm", "rocm-7.2.0; 6.4", "--gfx", "gfx90a:xnack-") == [
        "whisper/7.2.0/gfx90a/audit",
        "whisper/6.4/gfx90a/audit",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "rocm: 7.2\ngpu-polcy: off",
            "rocm-ports.yaml:2: unknown key 'gpu-polcy'. Did you mean 'gpu-policy'?",
        ),
        ("\njobs: many", "rocm-ports.yaml:2: jobs: 'many' is not a whole number"),
        ("gfx: a\ngfx: b", "rocm-ports.yaml:2: the key 'gfx' appears twice"),
        ("gfx: gfx942\nskip: *a", "rocm-ports.yaml:2: found undefined alias"),
        ("gfx: {a: b}", "rocm-ports.yaml:1: gfx takes a value or a list"),
        ("gfx: " + "[" * 40 + "]" * 40, "nested more than 32 levels"),
        ("gfx: " + "[" * 5000, "nested more than 32 levels"),
        ("#" * 2**21, "over the limit of 1 MiB"),
        ("- a", "must hold 'key: value' lines"),
        ("version: 2", "format version 2 is not known"),
        (
            "releases:\n  mine: {channel: amd-apt}",
            "rocm-ports.yaml:2: 'mine' is not a ROCm version",
        ),
        ("releases:\n  '7.3': {channel: amd}", "Did you mean 'amd-apt'?"),
        ("ports: [absent.py]", "rocm-ports.yaml:1: the port absent.py does not exist"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_settings_file_gets_its_line_and_cause(cli, content, message):
    (cli.cwd / "rocm-ports.yaml").write_text(content)
    assert message in cli(*PLAN, status=2).stderr


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["run", "--gfx", "gfx1110"], "unknown GPU target 'gfx1110'. Did you mean 'gfx1"),
        (["run", "--suite", "transcibe"], "Did you mean 'transcribe'?"),
        (["run", "--select", "wisper/7.2"], "Did you mean 'whisper'?"),
        (["run", "--rocm", "6.4-debain"], "Did you mean '6.4-debian'?"),
        (["run", "--rocm", "--typo"], "'--typo' is not a ROCm release"),
        (["run", "--rocm="], "--rocm needs a value"),
        (["run", "--gfx"], "--gfx needed value"),
        (["run", "--gfx", "gfx942", "gfx90a"], "Write lists with commas"),
        (["run", "--dryrun"], "Did you mean '--dry-run'?"),
        (["wisper.test"], "Did you mean 'whisper.test'?"),
        (["run", "--prebuilt", "--ref", "v1"], "--prebuilt builds nothing"),
        (["run", "--source", "."], "the port that this source belongs to"),
        (["run", "--source", "absent"], "absent does not exist"),
        (["run", "--out", "~nobody-here/x"], "not a usable path"),
        (["run", "--mirror", "a=http://[::1"], "is not an address"),
        (["run", "--model", "http://[::1/x"], "is not an address"),
        (["run", "--select", "whisper/latest"], "only be given with --rocm"),
        (["run", "--skip", "*"], "no test suite matches"),
        (["run", "--image", "x", "--engine", "host"], "--image needs a container"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_wrong_command_line_is_bad_input(cli, argv, message):
    assert message in cli(argv[0], "--dry-run", *argv[1:], status=2).stderr


def test_selection(cli):
    assert ids(cli, "run", "-R", "--select", "whisper/7.?/*/audit", "--skip", "*/7.1") == [
        "whisper/7.0/gfx942/audit",
        "whisper/7.2/gfx942/audit",
    ]
    assert ids(cli, "run", "--dry-run", "--select", "whisper/7.14/gfx120X/build") == [
        "whisper/7.14/gfx1200/build",
        "whisper/7.14/gfx1201/build",
    ]


def test_what_has_no_effect_is_pointed_out(cli):
    write(cli.cwd / "rocm-ports.yaml", "skip: tf/*/*/xla\nprebuilt: yes")
    cli.env["ROCMPORTS_GPU_POLICI"] = "required"
    flags = "--ref=v1", "--rocm=7.2", "--select=whisper/7.2,whisper/7.0", "--dry-run"
    said = cli("whisper.test", *flags).text
    assert "Did you mean 'ROCMPORTS_GPU_POLICY'?" in said
    assert (
        "--select whisper/7.0 matches no matrix entry" in said and "whisper.cpp.git at v1" in said
    )


def test_one_build_serves_every_suite_and_target(cli):
    steps = cli.json("whisper.test", "--gfx", "gfx942,gfx1100", "--dry-run")["steps"]
    (build,) = (step for step in steps if "before" in step)
    assert {"-DGPU_TARGETS=gfx1100;gfx942", "-DGGML_NATIVE=OFF"} <= {*build["before"][0]}


def test_help_after_a_bare_rocm_runs_nothing(cli):
    assert "--gpu-policy" in cli("tf.libtensorflow", "--rocm", "--help").stdout
    assert not list(cli.cwd.iterdir())


def nox(cli, *argv, **more):
    return cli("-f", REPOSITORY / "noxfile.py", *argv, program=[BIN / "rocm-ports-nox"], **more)


def test_nox_plans_with_no_engine(cli):
    cli.env["PATH"] = ""
    plan = json.loads(nox(cli, "-s", "test-rocm-7.2", "--", "--dry-run", "--json").stdout)
    assert {cell["id"].split("/")[0] for cell in plan["cells"]} == {
        *("whisper", "tf", "caffe2", "superbench")
    }
    assert {cell["version"] for cell in plan["cells"]} == {"7.2.4"}
    assert "--setup" in nox(cli, "-s", "test-rocm-6.4-debian", "--", "whisper", status=3).stderr


def test_nox_tells_7_10_from_7_1(cli):
    assert "not found" in nox(cli, "-s", "test-rocm-7.10", "--", "--dry-run", status=2).stderr
    write(cli.cwd / "rocm-ports.yaml", "releases:\n  7.10: {channel: therock, version: 7.10.0}")
    plan = nox(cli, "-s", "build-rocm-7.10", "--", "whisper", "--dry-run", "--json").stdout
    assert {cell["id"].split("/")[1] for cell in json.loads(plan)["cells"]} == {"7.10"}


def test_plain_invoke_and_completion(cli):
    invoke = [BIN / "invoke", "--search-root", REPOSITORY]
    assert cli.json("whisper.build", "--dry-run", program=invoke)["steps"]
    assert "whisper.bundle" in cli("--complete", "--", "rocm-ports").stdout.split()
    assert "--gfx" in cli("--complete", "--", "rocm-ports", "whisper.test", "-").stdout.split()
    assert "rocm-ports" in cli("--print-completion-script", "bash").stdout
