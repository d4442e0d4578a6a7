"""Verdicts come from what a program printed, and blame from what was measured."""

import signal
from contextlib import suppress

import psutil
import pytest

from tests.support import eventually, outcomes, write

SLOW = "{run: [printf, '%040d', '0'], expect: '(0+)+PASSED'}"


def with_suites(toy, **suites):
    listed = "".join(f"      {name}: {suite}\n" for name, suite in suites.items())
    write(toy.cwd / "rocm-ports.yaml", f"ports:\n  - id: app\n    source: .\n    suites:\n{listed}")


def test_patterns_see_secrets_and_timestamps_but_no_colour_codes(toy):
    with_suites(
        toy,
        rate="{run: [echo, rate 21000000], metrics: {r: {pattern: 'rate (\\d+)', better: higher}}}",
        clock=r"{run: [printf, '[00:00:11.000] \033[1mask\033[0m\r\n'], expect: '^\[00.*\] ask$'}",
    )
    cells = toy.cells("app.test", "--env", "API_TOKEN=1000000")
    assert outcomes(cells) == {"rate": "passed", "clock": "passed"}
    assert cells["rate"]["metrics"][0]["values"] == [21000000]


def test_a_slow_pattern_ends_at_the_time_limit(toy):
    with_suites(toy, slow=SLOW)
    reason = toy.cells("app.test", "--timeout=1s", status=1)["slow"]["reason"]
    assert "timed out" in reason and "simplify the patterns" in reason


def test_a_readers_own_pattern_cannot_hang_the_run(toy):
    port = """
        import re
        from rocmports.api import Offer, Port, Suite
        from rocmports.scheduler import port_code

        port_code.LAST_GRACE = 0

        def stuck_reader(output):
            re.search("(0+)+PASSED", "0" * 34)

        suite = Suite(lambda job: [job.command("a", "true", read=stuck_reader, timeout=2)])
        PORT = Port(id="own", suites={"a": suite}, offer=lambda _: Offer(prebuilt="x"))
    """
    write(toy.cwd / "own.py", port)
    write(toy.cwd / "rocm-ports.yaml", "ports: [own.py]")
    run = toy.start("own.test")
    assert "stuck_reader" in run.communicate()[1] and run.returncode == 1


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_neither_a_search_nor_the_raw_output_outlives_the_run(toy, tmp_path, sent):
    with_suites(toy, slow=SLOW)
    run = toy.start("app.test", "--timeout=2m")

    def searching():
        with suppress(psutil.NoSuchProcess):  # The program itself may just have ended.
            children = psutil.Process(run.pid).children()
            return next((c for c in children if "patterns.search" in " ".join(c.cmdline())), None)

    search = eventually(searching)
    run.send_signal(sent)
    run.communicate()
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: search.status() == psutil.STATUS_ZOMBIE)
    holders = [p for p in tmp_path.rglob("*") if p.is_file() and b"0" * 40 in p.read_bytes()]
    assert [path.parent.name for path in holders] == ["logs"]


def test_a_program_that_cannot_start_is_the_ports_failure_and_a_missing_tool_is_ours(toy):
    write(toy.cwd / "not-executable", "#!/bin/sh\n")
    write(toy.cwd / "no-format", "\0", executable=True)
    with_suites(
        toy,
        absent="{run: [no-such-program]}",
        denied="{run: [./not-executable]}",
        broken="{run: [./no-format]}",
        tool="{pytest: [], env: {PATH: /nowhere}}",
        folder="{run: [pwd], cwd: '{out}/x/y', expect: /x/y$}",
    )
    cells = toy.cells("app.test", status=1)
    failed = dict.fromkeys(("absent", "denied", "broken"), "failed")
    assert outcomes(cells) == {**failed, "tool": "infra", "folder": "passed"}
    assert "127" in cells["absent"]["reason"] and "126" in cells["broken"]["reason"]
    assert "a tool is missing" in cells["tool"]["reason"]
