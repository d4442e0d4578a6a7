"""Writes flags.md from the tasks and their help.

Run it after a change to a task or a flag: python docs/make_flags.py
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rocmports.cli import help, namespace
from rocmports.config.options import Option

PAGE = Path(__file__).with_name("flags.md")
INTRODUCTION = """# Tasks and flags

```sh
rocm-ports whisper.test --rocm 6.4-debian --gfx gfx1100 --gpu-policy emulated
```

A command is a task and then its flags. Most flags can also be set by a variable or in
`rocm-ports.yaml`: `--gpu-policy` is `ROCMPORTS_GPU_POLICY` and the key `gpu-policy`. A flag wins
over the variable, which wins over the file. See [Settings](settings.md).

A matrix entry is one port, ROCm release, GPU target and suite, such as `tf/7.2/gfx942/cc`.
`rocm-ports TASK --help-all` lists the flags that one task takes. `docs/make_flags.py` generates
this page from that help.
"""
COMMON_TO_PORTS = ("image", "build", "test", "shell", "exec")


def _cell(text: str) -> str:
    code_or_flag = r"`[^`]*`|(?<![\w-])--[a-z][a-z_-]*"
    text = re.sub(code_or_flag, lambda found: f"`{found[0].strip('`')}`", " ".join(text.split()))
    return text.replace("|", "\\|").replace("*", "\\*")


def _table(heading: str, columns: str, rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    yield from ("", heading, "", f"| {columns} | Meaning |", "| --- | --- |")
    for name, meaning in dict.fromkeys(rows):
        escaped = name.replace("|", "\\|")
        yield f"| `{escaped}` | {_cell(meaning)} |"


def _flags(heading: str, options: Iterable[Option[Any]]) -> Iterator[str]:
    return _table(heading, "Flag", ((help.spelled(option), option.help) for option in options))


def page() -> str:
    catalog = namespace.complete(namespace.shipped())
    tasks: dict[str, str] = {}
    own: dict[str, list[Option[Any]]] = {}
    shared: dict[str, list[Option[Any]]] = {}
    for task in catalog.tasks:
        name, meaning = task.name, task.summary
        if task.port and (action := name.partition(".")[2]) in COMMON_TO_PORTS:
            name, meaning = f"PORT.{action}", meaning.replace(task.port.id, "the port")
        tasks.setdefault(name, meaning)
        groups = help.groups(task, catalog.ports)
        if options := groups.pop(help.OWN, None):
            own.setdefault(name, options)
        if name == "run":  # It takes every flag that tasks share.
            shared = groups
    lines = list(_table("## Tasks", "Task", tasks.items()))
    for title, group in shared.items():
        lines += _flags(f"## {title}", group)
    lines += ["", "## Flags of single tasks"]
    for name, group in own.items():
        lines += _flags(f"### {name}", group)
    return INTRODUCTION + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
