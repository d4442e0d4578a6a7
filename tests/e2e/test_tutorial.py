"""The tutorial's commands are typed in order, and must print what it shows."""

import os
import re
import shutil

from tests.support import BIN, REPOSITORY, Cli

TEXT = (REPOSITORY / "docs/tutorial.md").read_text()
FILES = re.findall(r"Save it as `(.*?)`:\s+```cpp\n(.*?)```", TEXT, re.S)


def lessons():
    """Each command of the tutorial, with the lines that stand below it."""
    sessions = "".join(re.findall(r"```console\n(.*?)```", TEXT, re.S))
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions):
        yield command, shown.splitlines()


def steady(line):
    """The line without what differs between runs: times, ROCm's patch level and alignment."""
    return " ".join(re.sub(r"[0-9.]+ s\b|(?<=7\.2)\.[0-9]+", "", line).split())


def test_the_tutorial(tmp_path):
    shell = Cli(tmp_path / "clone", PATH=f"{BIN}:{os.environ['PATH']}")
    shutil.copytree(REPOSITORY / "examples", shell.cwd / "examples")
    for command, shown in lessons():
        if command.startswith("cd "):
            shell.cwd = (shell.cwd / command.removeprefix("cd ")).resolve()
            continue
        for name, text in FILES:
            if name in command and not (shell.cwd / name).exists():
                (shell.cwd / name).write_text(text)
        fails = any(" failed " in line for line in shown)
        done = shell(command, program=["sh", "-c"], status=int(fails))
        printed = iter(map(steady, done.text.splitlines()))
        for line in shown:
            pattern = ".*".join(map(re.escape, steady(line).split("...")))
            found = line == "..." or any(re.fullmatch(pattern, real) for real in printed)
            assert found, f"`{command}` did not print\n{line}\nbut\n{done.text}"
    assert "warpSize / 2" in (shell.cwd / "sum.hip").read_text()
