"""Watches the HIP runtime's logs of a command, and gives the user the part that they asked for."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rocmports.gpus import evidence, hip_log
from rocmports.system.activity import Activity
from rocmports.text import MIB


@contextmanager
def watching(
    folder: Path, users: Mapping[str, str], users_file: Path | None, activity: Activity
) -> Iterator[evidence.Launches]:
    """Yield what is launched in the block, by a command whose own variables are `users`.

    The lines that its AMD_LOG_LEVEL asks for go to `users_file`, with each process's id as the
    runtime adds it, or else to the end of the step's log.
    """
    level = hip_log.number(users.get(hip_log.LEVEL, ""))
    with tempfile.TemporaryFile(dir=folder) as held:

        def pass_on(log: Path, lines: bytes) -> None:
            wanted = hip_log.up_to_level(lines, level)
            if users_file:
                process = log.name.removeprefix(evidence.LOG.name)
                with Path(f"{users_file}{process}").open("ab") as file:
                    file.write(wanted)
            else:
                held.write(wanted)

        try:
            with evidence.watching(folder, pass_on if level else None) as launches:
                yield launches
            for line in () if level else launches.fatal_lines:
                activity.say(line)
        finally:
            held.seek(0)
            for data in iter(partial(held.read, MIB), b""):
                activity.write(data)
            activity.flush()
