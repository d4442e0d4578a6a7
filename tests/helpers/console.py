"""Types the commands of the manual's `console` blocks, which must print what the blocks show."""

import os
import re
import shutil

from tests.support import BIN, REPOSITORY, Cli

SHOW_STATUS = "echo $?"


def commands(text):
    """Each command, with the lines that stand below it and the exit status that it must have.

    A following `echo $?` gives the status. Without one, it is 1 if a line shows the outcome
    `failed`, and otherwise 0.
    """
    blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.S))
    typed = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", blocks)
    assert typed, "there is no command to type"
    for (command, shown), (following, status) in zip(typed, [*typed[1:], ("", "")], strict=True):
        if command != SHOW_STATUS:
            fails = re.search(r"(?m)^\S+ +failed ", shown) is not None
            yield command, shown.splitlines(), int(status if following == SHOW_STATUS else fails)


def steady(line):
    """The line without what differs between runs: times, ROCm's patch level and alignment."""
    return " ".join(re.sub(r"[0-9.]+ s\b|(?<=\b\d\.\d)\.[0-9]+", "", line).split())


def check_printed(command, shown, text):
    """The shown lines are in `text`, in their order. `...` stands for anything."""
    printed = iter(map(steady, text.splitlines()))
    for line in shown:
        pattern = ".*".join(map(re.escape, steady(line).split("...")))
        found = line == "..." or any(re.fullmatch(pattern, real) for real in printed)
        assert found, f"`{command}` did not print\n{line}\nbut\n{text}"


def follow(text, folder):
    """Do what `text` says, in a clone that holds only the examples. Returns the last shell.

    A file that the text says to save is written before the first command that names it.
    """
    shell = Cli(folder / "clone", PATH=f"{BIN}:{os.environ['PATH']}")
    shutil.copytree(REPOSITORY / "examples", shell.cwd / "examples")
    files = re.findall(r"Save\s+it\s+as\s+`([^`]*)`:\s+```\w+\n(.*?)```", text, re.S)
    for command, shown, status in commands(text):
        if command.startswith("cd "):
            shell.cwd = (shell.cwd / command.removeprefix("cd ")).resolve()
            assert shell.cwd.is_dir(), f"`{command}` leads to no folder"
            continue
        for name, content in files:
            if name in command and not (shell.cwd / name).exists():
                (shell.cwd / name).write_text(content)
        done = shell(command, program=["sh", "-c"], status=status)
        check_printed(command, shown, done.text)
    return shell
