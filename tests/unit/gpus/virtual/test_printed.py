"""Python's exceptions, as Python and its test runners really print them."""

import subprocess
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.gpus.virtual import printed
from tests.support import write

BODIES = {
    "None.shape": "AttributeError",
    "import absent_module": "ModuleNotFoundError",
    "raise type('error', (Exception,), {})('first\\nsecond')": "first",
    "assert 0 == 7, 'ValueError: quoted'": "",
    "try: {}[1]\nexcept KeyError: assert False": "",
    "try: assert False\nexcept AssertionError: {}[1]": "KeyError",
}
RUNNERS = {
    "script": ["-c", "import test_a; test_a.Tests().test_one()"],
    "unittest": ["-m", "unittest", "test_a"],
    "pytest": ["-m", "pytest", "-p", "no:cacheprovider", "test_a.py"],
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_only_an_exception_that_is_no_assertion_is_found(tmp_path, runner):
    for number, (body, expected) in enumerate(BODIES.items()):
        start = "import unittest\nclass Tests(unittest.TestCase):\n    def test_one(self):\n"
        script = write(tmp_path / str(number) / "test_a.py", start + textwrap.indent(body, " " * 8))
        done = subprocess.run(
            [sys.executable, *RUNNERS[runner]],
            cwd=script.parent,
            env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        found = printed.exception(done.stderr + done.stdout)
        assert done.returncode and expected in found and bool(found) == bool(expected), body


def test_a_syntax_error_and_a_group_are_exceptions(tmp_path):
    script = write(tmp_path / "a.py", "print(")
    assert "SyntaxError" in printed.exception(subprocess.getoutput(f"{sys.executable} {script}"))
    group = (
        "  + Exception Group Traceback (most recent call last):\n"
        '  |   File "a.py", line 1, in <module>\n'
        "  | ExceptionGroup: tasks (1 sub-exception)\n"
    )
    assert printed.exception(group).startswith("ExceptionGroup: tasks")


def test_a_traceback_behind_a_test_runners_prefix():
    lines = "Traceback (most recent call last):", '  File "a.py", line 1', "NameError: x"
    assert printed.exception("".join(f"12: {line}\n" for line in lines)) == "NameError: x"


def test_last_words_are_a_late_complaint_or_else_the_last_line():
    assert printed.last_words("error: no memory\nstep 1\nstep 2\n") == "error: no memory"
    assert printed.last_words("error: no cache\n" + "step\n" * 9 + "Leaving.\n\n") == "Leaving."


@given(st.lists(st.text() | st.sampled_from(["Traceback (most recent call last):", "E   A: b"])))
def test_whatever_is_found_was_printed(lines):
    assert printed.exception(text := "\n".join(lines)) in text
