"""Which suites get an emulated GPU, and what is planned for them. Nothing is emulated here."""

import json
import os

import pytest

from tests.helpers.yaml_ports import with_port
from tests.support import REPOSITORY, outcomes, stand_in_gpus, write

PORT = """
    suites:
      cpu: {run: ["true"]}
      quick: {run: ["true"], gpu: true, emulate: true, timeout: 1m}
      long: {gtest: [/usr/bin/tests], gpu: true, timeout: 1m}
"""
EMULATED = "--gpu-policy=emulated"


@pytest.fixture
def mine(cli):
    return with_port(cli, PORT)


def emulated(cli, *flags):
    steps = cli.json("mine.test", "--dry-run", *flags)["steps"]
    return {step["name"].rpartition("/")[2]: step for step in steps if "emulated_gpus" in step}


@pytest.mark.parametrize(
    ("card", "flags", "suites"),
    [
        ("", [], {"quick"}),
        ("gfx942", [], set()),
        ("gfx942", ["--gfx=gfx1100"], {"quick"}),
        ("gfx942", [EMULATED], {"quick", "long"}),
        ("", ["--gfx=gfx908"], set()),
        ("", ["--gpu-policy=off"], set()),
        ("", ["--gpu-policy=required"], set()),
        ("", ["--gpu-policy=virtual"], set()),
    ],
)
def test_which_suites_are_emulated(mine, tmp_path, card, flags, suites):
    mine.env |= stand_in_gpus(tmp_path, *filter(None, [card]))
    assert set(emulated(mine, *flags)) == suites


def test_a_suite_may_refuse_to_be_emulated(cli):
    with_port(cli, 'suites: {huge: {run: ["true"], gpu: true, emulate: false}}')
    assert not emulated(cli, EMULATED)
    assert "emulate: false" in cli("mine.test", "--dry-run", EMULATED).text


def test_time_limits_allow_for_the_slowness_unless_the_user_sets_one(mine):
    steps = emulated(mine, EMULATED)
    argv = steps["long"]["argv"]
    assert steps["quick"]["timeout"] == float(argv[argv.index("--timeout") + 1]) == 600
    assert emulated(mine, "--timeout=90")["quick"]["timeout"] == 90


@pytest.mark.parametrize(("gfx", "sizes"), [("gfx942", ["64"]), ("gfx1100", ["32", "64"])])
def test_the_emulator_is_built_for_the_waves_of_the_target(mine, gfx, sizes):
    env = emulated(mine, f"--gfx={gfx}", "--sanitize", "--jobs=3")["quick"]["env"]
    assert [name[-2:] for name in env if name.startswith("VGPU_EMULATOR_")] == sizes
    assert (env["VGPU_SANITIZE"], env["VGPU_THREADS"]) == ("1", "3")


@pytest.mark.parametrize(
    ("rocm", "gfx", "sizes"),
    [
        ("7.2", "gfx1100", []),
        ("10.2", "gfx1100", ["32"]),
        ("7.14", "gfx942", ["64"]),
        ("10.2", "gfx950", []),
    ],
)
def test_a_rehearsal_has_the_emulator_only_for_a_newer_runtimes_copies(mine, rocm, gfx, sizes):
    flags = "--gpu-policy=virtual", "--suite=quick", f"--rocm={rocm}", f"--gfx={gfx}"
    steps = mine.json("mine.test", "--dry-run", *flags)["steps"]
    assert [step["name"][-2:] for step in steps if "the emulator" in step["name"]] == sizes
    env = steps[-1]["env"]
    assert [name[-2:] for name in env if name.startswith("VGPU_EMULATOR_")] == sizes
    assert env["VGPU_REHEARSAL"] == "1"


def test_another_target_is_unsupported_and_may_be_rehearsed(mine):
    cells = mine.cells("mine.test", EMULATED, "--sanitize", "--gfx=gfx908")
    assert outcomes(cells) == {"cpu": "passed", "quick": "unsupported", "long": "unsupported"}
    assert "rehearse it" in cells["quick"]["reason"]
    assert "rehearse it" in mine("mine.exec", EMULATED, "--gfx=gfx908", "--", "true", status=2).text


def test_nothing_is_emulated_on_windows(cli):
    flags = "whisper.test", "--os=windows", "--suite=transcribe", "--dry-run"
    assert not any("emulated_gpus" in step for step in cli.json(*flags)["steps"])
    assert "nothing is emulated on Windows" in cli.json(*flags, EMULATED)["cells"][0]["reason"]


def test_where_the_emulator_cannot_be_built_only_asking_for_it_is_an_error(mine, tmp_path):
    write(tmp_path / "bin/cc", "#!/bin/sh\nexit 127", executable=True)
    mine.env["PATH"] = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    flags = "mine.test", "--suite=cpu,quick"
    cell = mine.cells(*flags)["quick"]
    assert (cell["outcome"], cell["gpu_kind"]) == ("not-run", "")
    assert cell["reason"].startswith("the emulated GPU could not be built here")
    assert mine.cells(*flags, EMULATED, status=3)["quick"]["outcome"] == "infra"


def test_an_older_processor(mine, tmp_path):
    more = """
        from rocmports.gpus.virtual.emulator import emulation
        emulation.PROCESSOR_FEATURES += ("telepathy",)
    """
    site = write(tmp_path / "site/sitecustomize.py", more).parent
    mine.env["PYTHONPATH"] = f"{site}:{REPOSITORY}"
    flags = "mine.test", "--suite=cpu,quick"
    cell = mine.cells(*flags)["quick"]
    assert cell["outcome"] == "not-run" and cell["reason"].endswith("this one lacks telepathy")
    assert "this one lacks telepathy" in mine(*flags, EMULATED, status=3).stderr


@pytest.mark.parametrize(
    "argv",
    [
        ["mine.test", "--suite=cpu,long"],
        ["mine.test", "--gpu-policy=virtual", "--dry-run"],
        ["mine.exec", "--", "true"],
        ["matrix.export", "--runner=gfx942=card"],
    ],
)
def test_a_sanitizer_that_would_check_nothing_is_refused(mine, argv):
    assert "--gpu-policy emulated" in mine(argv[0], "--sanitize", *argv[1:], status=2).stderr


def test_but_the_command_that_repeats_any_cell_of_a_sanitized_run_works(mine):
    assert "Warning: --sanitize" in mine("run", "--select=mine/7.2/*/cpu", "--sanitize").text


def test_only_a_gpu_suite_can_say_emulate(cli):
    with_port(cli, 'suites: {a: {run: ["true"], emulate: true}}')
    assert "Add 'gpu: true'" in cli("mine.test", status=2).stderr


def test_a_cluster_emulates_only_what_no_node_can_run(mine):
    def parts(*flags):
        done = mine("matrix.export", "--gfx=gfx942,gfx1100", "--runner=gfx942=card", *flags)
        latest = max(mine.cwd.glob("**/plan.json"), key=lambda path: path.stat().st_mtime_ns)
        plan = json.loads(latest.read_text())
        assert ("will not run" in done.text) == bool(plan["unplaced"])
        on_cards = [id for part in plan["parts"] if part["gpus"] for id in part["cells"]]
        return [[id.split("/", 2)[2] for id in ids] for ids in (on_cards, plan["unplaced"])]

    assert parts() == [["gfx942/quick", "gfx942/long"], ["gfx1100/long"]]
    assert parts(EMULATED) == [[], []]
