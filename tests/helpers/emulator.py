"""The port `checks`, whose HIP programs compare an emulated GPU's results with the CPU's."""

from tests.support import WORKSPACES, write

PROGRAMS = WORKSPACES / "emulator"


def with_checks_port(cli):
    write(cli.cwd / "rocm-ports.yaml", f"ports: ['{PROGRAMS}/port.py']")
    return cli


def troubles(cell):
    """What went wrong in a cell, in a form that makes a readable assertion."""
    cases = [case for case in cell["cases"] if case["outcome"] not in ("passed", "skipped")]
    found = [f"{case['name']}: {case['message']}" for case in cases]
    if cell["outcome"] != "emulated":
        found.append(f"{cell['id']} is {cell['outcome']}: {cell['reason']}")
    return found
