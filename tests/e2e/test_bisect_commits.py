"""bisect over a source's commits, on the host."""

import os
import re
import signal

import pytest

from tests.helpers.yaml_ports import with_port
from tests.support import BIN, commit, eventually, git, write

PORT = """
    build: {run: [[sh, build.sh]]}
    suites:
      check:
        run: [sh, check.sh]
        metrics: {time: {pattern: '(\\d+) ms', better: lower, unit: ms}}
"""
ENDS = "bisect", "mine", "--suite=check", "--good-ref=good", "--bad-ref=main"


def history(cli, count, files_at):
    """Make a good commit and `count` more, and return them all."""
    commits = []
    for number in range(count + 1):
        files = {"build.sh": "true", "check.sh": "echo 10 ms", "number": str(number)}
        for name, text in (files | files_at(number)).items():
            write(cli.cwd / name, text)
        commits.append(git(commit(cli.cwd), "rev-parse", "HEAD").strip())
    git(cli.cwd, "tag", "good", commits[0])
    return commits


def failing_from(first):
    return lambda number: {"check.sh": "false"} if number >= first else {}


def test_the_first_bad_of_64_commits_takes_8_builds(cli):
    lists = """
        cmake_minimum_required(VERSION 3.21)
        project(mine C)
        add_executable(main main.c steady.c)
    """
    files = {"CMakeLists.txt": lists, "steady.c": "int steady;"}
    with_port(cli, 'build: {cmake: {}}\nsuites: {check: {run: ["{build}/main"]}}', **files)
    commits = history(cli, 64, lambda n: {"main.c": f"int main() {{ return {n} >= 37; }}"})
    write(cli.cwd / "main.c", "an edit that is not committed")
    found = cli.json(*ENDS)
    assert (found["first_bad"], found["last_good"]) == (commits[37], commits[36])
    logs = [path.read_text() for path in cli.cwd.glob("runs/*/logs/*-build.log")]
    assert len(logs) == len(found["trials"]) <= 8
    assert len(list(cli.cwd.parent.glob("cache/builds/mine-*"))) == 1
    assert git(cli.cwd, "status", "--porcelain") == " M main.c\n"
    bad = next(trial for trial in found["trials"] if trial["commit"] == commits[37])
    assert cli.cells(*bad["command"][1:], status=1)["check"]["outcome"] == "failed"


@pytest.mark.parametrize(("broken", "suspects"), [({3, 4, 5}, [7]), ({6}, [6, 7])])
def test_it_steps_round_commits_that_do_not_build(cli, broken, suspects):
    def files_at(number):
        return failing_from(7)(number) | ({"build.sh": "false"} if number in broken else {})

    commits = history(with_port(cli, PORT), 8, files_at)
    found = cli.json(*ENDS, status=len(suspects) - 1)
    assert found["suspects"] == [commits[number] for number in suspects]


def test_it_finds_a_commit_on_a_merged_branch_of_a_repositorys_url(cli):
    history(with_port(cli, PORT), 2, lambda number: {})
    git(cli.cwd, "switch", "--quiet", "--create", "side", "good")
    write(cli.cwd / "check.sh", "false")
    culprit = git(commit(cli.cwd), "rev-parse", "HEAD").strip()
    git(cli.cwd, "switch", "--quiet", "main")
    git(cli.cwd, "merge", "--quiet", "side", "--message=Merge")
    assert cli.json(*ENDS, "--source", cli.cwd.as_uri())["first_bad"] == culprit
    assert "Swap them" in cli(*ENDS[:3], "--good-ref=main", "--bad-ref=good", status=2).stderr
    done = cli(*ENDS[:3], "--good-ref=side", "--bad-ref=main~1", status=2)
    assert "does not lead to" in done.stderr


def test_it_follows_a_metric(cli):
    def files_at(number):
        return {"check.sh": f"echo {100 + number + 50 * (number >= 3)} ms"}

    commits = history(with_port(cli, PORT), 4, files_at)
    assert cli.json(*ENDS, "--metric=time")["first_bad"] == commits[3]
    done = cli(*ENDS[:4], "--bad-ref=main~2", "--metric=time", status=2)
    assert "100 ms at the good end and 102 ms at the bad one" in done.stderr
    assert "it has time" in cli(*ENDS[:2], *ENDS[3:], "--metric=tim", status=2).stderr


@pytest.mark.parametrize("runner", ["ctest", "pytest"])
def test_a_commit_that_lacks_the_test_is_not_called_bad(cli, runner):
    def files_at(number):
        name, passes = "other" if number == 1 else "sum", number < 2
        lists = f"project(a NONE)\nenable_testing()\nadd_test({name} {str(passes).lower()})"
        return {"CMakeLists.txt": lists, "test_a.py": f"def test_{name}(): assert {passes}"}

    port, test = {
        "ctest": ("build: {cmake: {}}\nsuites: {check: {ctest: {}}}", "sum"),
        "pytest": ("suites: {check: {pytest: [test_a.py]}}", "test_a.test_sum"),
    }[runner]
    commits = history(with_port(cli, port), 2, files_at)
    found = cli.json(*ENDS, f"--test={test}", f"--env=PATH={BIN}:{os.environ['PATH']}", status=1)
    assert found["suspects"] == commits[1:]


def test_a_bad_end_that_does_not_build_points_to_the_suite_build(cli):
    history(with_port(cli, PORT), 1, lambda number: {"build.sh": f"exit {number}"})
    assert "pass --suite build" in cli(*ENDS, status=2).stderr


def test_it_carries_on_after_a_kill(cli, tmp_path):
    waiting = tmp_path / "waiting"

    def files_at(number):
        pause = f"test -e {waiting} || {{ touch {waiting}; sleep 60; }}"
        return failing_from(3)(number) | ({"build.sh": pause} if number == 2 else {})

    commits = history(with_port(cli, PORT), 4, files_at)
    with cli.start(*ENDS) as child:
        eventually(waiting.exists)
        child.send_signal(signal.SIGKILL)
    done = cli(*ENDS)
    assert f"The first bad commit is {commits[3]}." in done.stdout
    assert len(re.findall(r"is (?:good|bad) .*, from ", done.stdout)) == 2
