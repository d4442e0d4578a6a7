"""On random projects, our verdicts equal those of plain CTest, gtest and pytest.

The plain tools run by themselves, and are read from their consoles and exit statuses alone.
DIFFERENTIAL_SEEDS=100 tries more projects.
"""

import json
import os
import random
import re
import subprocess
import sys

import pytest

from tests.helpers.yaml_ports import cases, with_port
from tests.support import BIN, WORKSPACES, write

SOURCES = WORKSPACES / "differential"
SEEDS = range(int(os.environ.get("DIFFERENTIAL_SEEDS", "3")))
ODD = (
    "",
    "",
    " x",
    "/é中",
    '"q"',
    "<&>",
    "$HOME",
    "(a|b)*",
    "\\n",
    " ... y",
    "#1: z",
    "[0]",
    "a.b",
)
LIMIT = 5
"""Seconds, for a gtest program that hangs."""

# For each tool, the kinds of test that leave it green, and those that do not.
CTEST = (
    {
        "pass": ("act 0", ""),
        "will-fail": ("act 1", "WILL_FAIL ON"),
        "skip": ("act 77", "SKIP_RETURN_CODE 77"),
        "skip-by-text": ("act 1", "SKIP_REGULAR_EXPRESSION acting"),
        "pass-by-text": ("act 1", "PASS_REGULAR_EXPRESSION acting"),
        "disabled": ("act 1", "DISABLED ON"),
        "set-up": ("act 0", "FIXTURES_SETUP {suite}"),
        "fixture": ("act 0", "FIXTURES_REQUIRED {suite}"),
        "clean-up": ("act 0", "FIXTURES_CLEANUP {suite}"),
    },
    {
        "fail": ("act 1", ""),
        "assert": ("act assert", ""),
        "crash": ("act crash", ""),
        "will-fail-passes": ("act 0", "WILL_FAIL ON"),
        "will-fail-crashes": ("act crash", "WILL_FAIL ON"),
        "fail-by-text": ("act 0", "FAIL_REGULAR_EXPRESSION acting"),
        "time-out": ("act hang", "TIMEOUT 0.2"),
        "no-program": ("./absent", ""),
        "no-file": ("act 0", "REQUIRED_FILES absent"),
        "no-folder": ("act 0", "WORKING_DIRECTORY /absent"),
        "not-a-program": ("${CMAKE_SOURCE_DIR}/CMakeLists.txt", ""),
        "bad-set-up": ("act 1", "FIXTURES_SETUP {suite}"),
        "bad-clean-up": ("act 1", "FIXTURES_CLEANUP {suite}"),
    },
)
GTEST = (
    ("pass", "noisy", "skip", "death", "disabled"),
    (
        *("fail", "throw", "fail-then-skip", "set-up", "tear-down", "leak"),
        *("crash", "abort", "exit", "hang", "crash-at-exit"),
    ),
)
PYTEST = (
    {
        "pass": ("", "pass"),
        "noisy": ("", "print('<&>\\x01')"),
        "skip": ("skip", "assert False"),
        "skip-inside": ("", "pytest.skip()"),
        "xfail": ("xfail", "assert False"),
        "xpass": ("xfail", "pass"),
        "strict-xfail": ("xfail(strict=True)", "assert False"),
    },
    {
        "fail": ("", "assert False"),
        "exit": ("", "raise SystemExit(0)"),
        "strict-xpass": ("xfail(strict=True)", "pass"),
        "set-up": ("usefixtures('bad_set_up')", "pass"),
        "teardown": ("usefixtures('bad_teardown')", "pass"),
        "fail-and-teardown": ("usefixtures('bad_teardown')", "assert False"),
        "skip-and-teardown": ("usefixtures('bad_teardown')", "pytest.skip()"),
        "crash": ("", "os.abort()"),
        "collection": ("", "pass"),
    },
)
FIXTURES = """
    import pytest

    @pytest.fixture
    def bad_set_up():
        raise OSError

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError
"""


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    program = tmp_path_factory.mktemp("gtest") / "driven"
    subprocess.check_call(["g++", SOURCES / "driven.cc", "-o", program, "-lgtest", "-pthread"])
    return program


def draw(rng, kinds):
    """Often only one test is bad, or none, so that each decides the verdict on the whole.

    The first passes, since we fail a suite that ran no test, and the plain tools do not.
    """
    good, bad = map(list, kinds)
    drawn = rng.choices(good, k=rng.randint(2, 6)) + rng.choices(bad, k=rng.choice([0, 1, 1, 4]))
    return ["pass", *rng.sample(drawn, len(drawn))]


def plain(*argv, cwd, timeout=None):
    """Return whether the tool passed, and its console."""
    with subprocess.Popen(argv, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as tool:
        try:
            console, _ = tool.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            tool.kill()
            console, _ = tool.communicate()
    return tool.returncode == 0, console.decode(errors="replace")


def ctest_suite(rng, suite, source):
    with (source / "CMakeLists.txt").open("a") as lists:
        for number, kind in enumerate(draw(rng, CTEST)):
            command, properties = (CTEST[0] | CTEST[1])[kind]
            name = f"[=[{suite}-{kind}{rng.choice(ODD)}{number}]=]"
            properties = f"LABELS {suite} {properties.format(suite=suite)}"
            lists.write(f"add_test(NAME {name} COMMAND {command})\n")
            lists.write(f"set_tests_properties({name} PROPERTIES {properties})\n")
    arguments = ["-L", suite, *rng.choice([[], ["-j3"]])]

    def run():
        passed, console = plain("ctest", *arguments, cwd=source.parent / "plain")
        started = dict(re.findall(r"(?m)^ +Start +(\d+): (.*)", console))
        outcomes, outcome = dict.fromkeys(started.values(), "passed"), None
        for line in console.splitlines():
            if line.startswith("The following tests"):
                outcome = "failed" if "FAILED" in line else "skipped"
            elif listed := outcome and re.match(r"\s+(\d+) - ", line):
                outcomes[started[listed[1]]] = outcome
        return passed, outcomes

    return {"ctest": {"arguments": arguments}}, run


def gtest_suite(rng, suite, source, driven):
    programs, hangs = [driven.with_name(f"{source.parent.name}.{suite}-{n}") for n in "ab"], False
    for program in programs:
        lines = []
        for number, kind in enumerate(draw(rng, GTEST)):
            groups = ["First", "Second", "Values", *(["Broken", "Untidy"] * (kind in GTEST[1]))]
            name = (
                f"{'DISABLED_' * (kind == 'disabled')}Test{number}{rng.choice(['', '/é', '<&>'])}"
            )
            lines.append(f"{rng.choice(groups) if number else 'First'} {name} {kind}\n")
            hangs |= kind == "hang"
        os.link(driven, program)
        write(program.with_name(f"{program.name}.txt"), "".join(lines))

    def run():
        verdicts, outcomes = [], {}
        for program in programs:
            passed, console = plain(program, cwd=source, timeout=LIMIT if hangs else None)
            verdicts.append(passed)
            for name in re.findall(r"\[ RUN      \] (.*)", console):
                ended = re.search(rf"\[ +(OK|SKIPPED) +\] {re.escape(name)} \(", console)
                mark = ended and ended[1]
                outcome = {"OK": "passed", "SKIPPED": "skipped", None: "failed"}[mark]
                outcomes[f"{program.name}/{name}"] = outcome
        return all(verdicts), outcomes

    return {"gtest": list(map(str, programs)), "timeout": f"{LIMIT}s" if hangs else "1h"}, run


def pytest_suite(rng, suite, source):
    lines = ["import os, pytest"]
    for number, kind in enumerate(draw(rng, PYTEST)):
        mark, body = (PYTEST[0] | PYTEST[1])[kind]
        lines += [f"@pytest.mark.{mark}"] if mark else []
        lines.append(f"@pytest.mark.parametrize('value', {rng.sample(ODD[1:], rng.randint(1, 2))})")
        lines.append(f"def test_{number}(value): {body}")
        if kind == "collection":
            write(source / suite / f"test_broken{number}.py", "import absent")
    write(source / suite / f"test_{suite}.py", "\n".join(lines))

    def run():
        # We go on after a file that cannot be imported. It fails the run either way.
        flags = "-v", "-rE", "--tb=no", "--continue-on-collection-errors"
        passed, console = plain(sys.executable, "-B", "-m", "pytest", *flags, suite, cwd=source)
        words = {"PASSED": "passed", "XPASS": "passed", "SKIPPED": "skipped", "XFAIL": "skipped"}
        outcomes = {}
        for file, name, word in re.findall(r"(?m)^\w+/(\w+)\.py::(.*?\]) ([A-Z]+\b)?", console):
            outcomes[f"{suite}.{file}.{name}"] = words.get(word, "failed")  # Teardown comes last.
        for file in re.findall(r"(?m)^ERROR \w+/(\w+)\.py(?!::)", console):
            outcomes[f"{suite}.{file}"] = "failed"
        return passed, outcomes

    return {"pytest": [suite]}, run


@pytest.mark.parametrize("seed", SEEDS)
def test_our_verdicts_are_those_of_the_plain_tools(cli, driven, seed):
    rng, source = random.Random(seed), cli.cwd
    write(source / "conftest.py", FIXTURES)
    write(source / "act.c", (SOURCES / "act.c").read_text())
    start = "cmake_minimum_required(VERSION 3.21)\nproject(app C)\nenable_testing()\n"
    write(source / "CMakeLists.txt", f"{start}add_executable(act act.c)\n")
    suites = {f"c{n}": ctest_suite(rng, f"c{n}", source) for n in range(5)}
    suites |= {f"g{n}": gtest_suite(rng, f"g{n}", source, driven) for n in range(4)}
    suites |= {f"p{n}": pytest_suite(rng, f"p{n}", source) for n in range(2)}
    defined = json.dumps({name: suite for name, (suite, _) in suites.items()})
    with_port(cli, f"build: {{cmake: {{}}}}\nsuites: {defined}")

    flags = f"--suite={','.join(suites)}", f"--env=PATH={BIN}:{os.environ['PATH']}"
    cells = cli.cells("mine.test", *flags, status=None)
    for argv in (["-S", source, "-B", "plain"], ["--build", "plain"]):
        assert plain("cmake", *argv, cwd=source.parent)[0]
    found = [line for name, (_, run) in suites.items() for line in differences(cells[name], *run())]
    assert not found, "\n".join(found)


def differences(cell, passed, wanted):
    ours = cases(cell)
    if not wanted or cell["outcome"] != ("passed" if passed else "failed"):
        yield f"{cell['id']} is {cell['outcome']}: {cell['reason']}"
    for test in {**ours, **wanted}:
        # We also list disabled tests, and a failure that is no test's, such as a crash at the end.
        otherwise = "skipped" if ".DISABLED_" in test else None if passed else "failed"
        if ours.get(test) != wanted.get(test, otherwise):
            yield f"{cell['id']}: {test} is {ours.get(test)}, and not {wanted.get(test)}"
