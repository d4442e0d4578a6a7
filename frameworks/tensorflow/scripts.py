"""Reads lists and flags from AMD's shell scripts, which are never run."""

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"(?m)(?<!\S)#.*")
_BLOCK = re.compile(r"(?:^|;)\s*(?:(if|case)\s|(?:fi|esac)\b)")
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:export )?(\w+)(\+?)=(\S*)[ \t]*$")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_BAZEL_TEST = re.compile(r"(?m)^[ \t]*bazel\s(?:.*\s)?test\s.*")


def _unconditional(script: str) -> Iterator[str]:
    """Yield the lines outside any `if` or `case`, where the lists for sanitizers are."""
    depth = 0
    for line in script.splitlines():
        if depth <= 0:
            yield line
        depth += sum(1 if opens else -1 for opens in _BLOCK.findall(_COMMENT.sub("", line)))


def array(script: str, name: str) -> list[tuple[str, str]]:
    """Return each item of an array, after the last comment above it that names a Bazel target."""
    items: list[tuple[str, str]] = []
    is_open, above = False, ""
    for line in _unconditional(script):
        code = _COMMENT.sub("", line)
        if start := re.match(rf"\s*{name}(\+?)=\(", code):
            items, is_open, above = items if start[1] else [], True, ""
            code = code[start.end() :]
        elif not code.strip() and re.search(r"//\S+:", line):
            above = line
        if is_open:
            code, end, _ = code.partition(")")
            items += [(above, item) for word in code.split() if (item := word.strip("\"'\\"))]
            is_open = not end
    return items


def bazel_tests(script: str) -> list[list[str]]:
    """Return the words of each `bazel test`, with the script's plain variables filled in.

    A word that still holds a `$` depends on something else.
    """
    script = re.sub(r"\$\([^()]*\)", "$?", _COMMENT.sub("", script))
    script = re.sub("[\"']|\\\\\n", "", script)
    known: dict[str, str] = {}

    def filled(text: str) -> str:
        return _VARIABLE.sub(lambda match: known.get(match[1] or match[2], "$?"), text)

    for name, appends, value in _ASSIGNMENT.findall("\n".join(_unconditional(script))):
        known[name] = (known.get(name, "") if appends else "") + filled(value)
    return [filled(command).split() for command in _BAZEL_TEST.findall(script)]
