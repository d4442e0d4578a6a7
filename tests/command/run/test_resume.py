"""Interrupted runs, hangs, floods of output, and carrying on afterwards."""

import os
import signal
from pathlib import Path

import pytest

from tests.support import eventually, write

SUITES = "--suite", "cpu,second,third,built"


def results(record):
    return [(c["id"], c["outcome"], [t["name"] for t in c["cases"]]) for c in record["cells"]]


@pytest.fixture
def gated(toy, tmp_path):
    """Flags for a run in which the build and each suite note their start, and hang if told to."""
    body = f"""echo $name >>{tmp_path}/journal
        if [ -e {tmp_path}/hang-$name ]; then echo $$ >{tmp_path}/pid; sleep 600; fi"""
    write(tmp_path / "source/build.sh", f'name=build; {body}; echo case made passed >"$1"')
    script = f"name=$0; {body}; echo case $0 $([ $0 = second ] && echo failed || echo passed)"
    return "toy.test", *SUITES, "--source", tmp_path / "source", "--script", script


def interrupt(toy, argv, where, number):
    folder = toy.cwd.parent
    hang, pid = write(folder / f"hang-{where}"), write(folder / "pid")
    with toy.start(*argv) as child:
        eventually(lambda: pid.read_text() and len(toy.record()["cells"]) == 3)
        child.send_signal(number)
        child.communicate()
    state = Path(f"/proc/{pid.read_text().strip()}/cmdline")
    eventually(lambda: not state.exists() or not state.read_bytes())
    hang.unlink()
    return child.returncode


@pytest.mark.parametrize(
    ("where", "number"),
    [
        *((where, signal.SIGKILL) for where in ("build", "cpu", "second")),
        ("third", signal.SIGINT),
        ("build", signal.SIGTERM),
    ],
)
def test_a_killed_run_resumes_to_the_results_of_an_unbroken_one(
    toy, gated, tmp_path, where, number
):
    status = interrupt(toy, gated, where, number)
    assert status == (-number if number == signal.SIGKILL else 128 + number)
    toy("run", "--resume", toy.record()["folder"], status=1)
    resumed = toy.record()
    started = (tmp_path / "journal").read_text().split()
    assert sorted(started) == sorted(["build", "cpu", "second", "third", where])
    toy(*gated, "--cache-dir", tmp_path / "fresh", status=1)
    assert resumed["folder"] != toy.record()["folder"] and resumed["finished"]
    assert results(resumed) == results(toy.record())


def test_a_run_is_not_resumed_on_other_source(toy, gated, tmp_path):
    interrupt(toy, gated, "build", signal.SIGKILL)
    write(tmp_path / "source/new")
    assert "has changed" in toy("run", "--resume", toy.record()["folder"], status=2).stderr
    assert len(toy.record()["cells"]) == 3


def test_rerun_repeats_the_whole_of_each_suite_that_failed(toy, tmp_path):
    script = f"""shift; echo "$0:$*" >>{tmp_path}/journal; echo case a passed
        [ $0 = cpu -o -e {tmp_path}/mended ] && echo case b passed || echo case b failed"""
    toy("toy.test", "--suite", "cpu,second", "--script", script, status=1)
    write(tmp_path / "mended")
    toy("run", "--rerun", "failed,infra")
    assert results(toy.record()) == [("toy/7.2.4/gfx942/second", "passed", ["a", "b"])]
    assert (tmp_path / "journal").read_text().split()[2:] == ["second:"]


def test_a_hanging_step_fails_at_its_time_limit(toy):
    flags = "--suite", "cpu", "--timeout", "0.5", "--script", "trap '' INT; sleep 600"
    assert "timed out after 0.5 s" in toy.cells("toy.test", *flags, status=1)["cpu"]["reason"]


def test_a_flood_of_bytes_keeps_its_start_and_its_end(toy):
    script = r"head -c 64M /dev/zero | tr '\0' '\377'; printf '\ncase last passed\n'"
    cell = toy.cells("toy.test", "--suite", "cpu", "--script", script)["cpu"]
    log = toy.record()["folder"] / cell["log"]
    assert cell["outcome"] == "passed" and log.stat().st_size < 60 << 20
    log.unlink()


def test_a_terminal_shows_running_steps_live(toy, tmp_path):
    ours, theirs = os.openpty()
    toy.env |= {"TERM": "xterm", "COLUMNS": 120}
    script = f"echo $((6 * 7)) [/bold]; until [ -e {tmp_path}/seen ]; do sleep 0.05; done"
    with toy.start("toy.test", "--timeout=60", "--script", script, stderr=theirs) as child:
        os.close(theirs)
        shown = b""
        while b"42 [/bold]" not in shown:
            shown += os.read(ours, 4096)
        write(tmp_path / "seen")
        assert "no test ran" in child.communicate()[0]
    os.close(ours)
