"""The verdict of report.html and summary.md is that of the command which wrote them."""

import json
import signal
from pathlib import Path

import pytest

from tests.helpers.verdicts import verdict
from tests.support import BIN, WORKSPACES, commit, eventually, write

PASSED = "passed without a GPU"
BOTH = "echo case a passed; echo case b passed"
ONE = "echo case a passed"
BROKEN = "echo case a passed; echo case b failed"


def run(toy, script, *flags, status=0, task=("toy.test",)):
    return Path(
        toy.json(*task, "--suite=cpu", "--script", script, *flags, status=status)["run_dir"]
    )


def check(toy, folder, word, status):
    """The stored reports have this verdict, and so has one that is made again."""
    assert verdict(folder) == (word, status)
    again = toy("report.show", folder, "--markdown").stdout
    assert again.strip() == (folder / "summary.md").read_text().strip()
    assert toy.json("report.show", folder)["status"] == status
    assert (f"exit status {status}" in toy("report.show", folder).stdout) == bool(status)


@pytest.mark.parametrize(
    ("script", "word", "status"),
    [(BOTH, PASSED, 0), (BROKEN, "failed", 1), ("echo case a infra", "incomplete", 3)],
)
def test_a_run(toy, script, word, status):
    check(toy, run(toy, script, status=status), word, status)


def test_a_run_in_which_nothing_ran(toy):
    folder = Path(toy.json("toy.test", "--suite=gpu", status=1)["run_dir"])
    check(toy, folder, "failed", 1)
    assert "No suite ran." in (folder / "report.html").read_text()


@pytest.mark.parametrize("task", [("toy.test",), ("qualify", "toy")], ids=["run", "qualify"])
@pytest.mark.parametrize(
    ("old", "new", "flags", "status"),
    [
        (BOTH, ONE, [], 1),
        (BOTH, ONE, ["--fail-on=none"], 0),
        (ONE, BOTH, ["--fail-on=slowed,added"], 1),
        (BOTH, BROKEN, ["--fail-on=none"], 1),
    ],
)
def test_a_run_with_a_baseline(toy, task, old, new, flags, status):
    folder = run(toy, new, "--baseline", run(toy, old), *flags, status=status, task=task)
    check(toy, folder, "failed" if status else PASSED, status)
    for recheck in folder.glob("retry-*"):
        assert verdict(recheck) == ("failed", None)


@pytest.mark.parametrize(
    ("old", "new", "flags", "status"),
    [
        (BOTH, ONE, [], 1),
        (BOTH, BROKEN, ["--fail-on=vanished"], 0),
        (BROKEN, BROKEN, [], 0),
        (BROKEN, BOTH, ["--fail-on=fixed"], 1),
    ],
)
def test_a_comparison_of_two_runs(toy, old, new, flags, status):
    sides = [run(toy, script, status=None) for script in (old, new)]
    done = toy("report.diff", *sides, "--report=page", "--markdown", *flags, status=status)
    assert verdict(toy.cwd / "page") == ("failed" if status else "comparison passed", status)
    assert done.stdout.strip() == (toy.cwd / "page/summary.md").read_text().strip()


def test_a_bisection_and_its_steps(toy, tmp_path):
    source = tmp_path / "source"
    for outcome in ("passed", "failed"):
        write(source / "build.sh", f'echo case made {outcome} >"$1"')
        commit(source)
    ends = "--good-ref=HEAD~", "--bad-ref=HEAD"
    found = toy.json("bisect", "toy", "--suite=built", "--source", source, *ends)
    good, bad = (Path(trial["run_dir"]) for trial in found["trials"])
    assert verdict(good) == (PASSED, None)
    check(toy, bad, "bisection finished", 0)
    assert f"First bad: {found['first_bad']}." in (bad / "report.html").read_text()


def test_a_merge_of_shards(toy):
    flags = "toy.test", "--suite=cpu"
    toy(*flags, "--shard=1/2", "--out=shards/1")
    toy("matrix.merge", "shards", status=3)
    check(toy, toy.cwd / "shards", "incomplete", 3)
    idle = Path(toy.json(*flags, "--shard=2/2", "--out=shards/2")["run_dir"])
    check(toy, idle, "nothing to run here", 0)
    toy("matrix.merge", "shards")
    check(toy, toy.cwd / "shards", PASSED, 0)


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--fail-on=none"], 0)])
def test_a_matrix_whose_merge_has_a_baseline(toy, flags, status):
    old = run(toy, BOTH)
    plan = toy.json("matrix.export", "--port=toy", "--suite=cpu", "--script", ONE)
    folder = Path(plan["plan"]).parent
    for part in plan["parts"]:
        toy("matrix.run", folder, "--part", part["name"])
    jobs = {verdict(folder / "parts" / part["name"]) for part in plan["parts"]}
    assert jobs == {("job finished", 0), (PASSED, 0)}
    toy("matrix.merge", folder, "--baseline", old, *flags, status=status)
    check(toy, folder, "failed" if status else PASSED, status)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_until_it_is_resumed(toy, tmp_path, number):
    started = tmp_path / "started"
    script = f"[ -e {started} ] || {{ touch {started}; sleep 600; }}; {ONE}"
    with toy.start("toy.test", "--suite=cpu", "--script", script) as child:
        eventually(started.exists)
        child.send_signal(number)
        child.communicate()
    folder = toy.record()["folder"]
    check(toy, folder, "interrupted", child.returncode)
    toy("run", "--resume", folder)
    check(toy, folder, PASSED, 0)


def test_an_error_after_every_suite_has_passed(toy):
    old = run(toy, ONE)
    toy("toy.test", "--suite=cpu", "--baseline", old, "--script", f"rm -r {old}; {ONE}", status=2)
    folder = toy.record()["folder"]
    check(toy, folder, "failed", 2)
    assert "The command stopped with an error: " in (folder / "report.html").read_text()


def test_output_that_cannot_be_written(toy):
    toy("-c", f"{BIN}/rocm-ports toy.test --suite=cpu >/dev/full", program=["sh"], status=3)
    check(toy, toy.record()["folder"], "incomplete", 3)


def test_a_bad_baseline_leaves_a_finished_run_alone(toy):
    folder = run(toy, ONE)
    toy("run", "--resume", folder, "--baseline=rocm-ports.yaml", status=2)
    check(toy, folder, PASSED, 0)


def test_no_exit_status_is_made_up_for_a_run_of_an_earlier_version(toy):
    def heading(folder):
        return toy("report.show", folder, "--markdown").stdout.splitlines()[0]

    build = WORKSPACES / "stored/1/matrix/parts/build-toy-7.2.4"
    assert heading(build) == "## rocm-ports: job finished"

    folder = run(toy, ONE, "--baseline", run(toy, BOTH), status=1)
    record, comparison = (folder / name for name in ("run.json", "comparison.json"))
    old_record, old_comparison = (json.loads(path.read_text()) for path in (record, comparison))
    del old_record["settings"]["baseline"], old_comparison["fail_on"]  # As qualify left them.
    record.write_text(json.dumps(old_record))
    comparison.write_text(json.dumps(old_comparison))
    assert "exit status" not in heading(folder)
