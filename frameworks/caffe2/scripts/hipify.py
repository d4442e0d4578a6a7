"""Usage: hipify.py SOURCE TREE SCRIPT

Makes TREE what one run of SCRIPT makes of a fresh copy of SOURCE. It runs where the build does.

Upstream's script rewrites files in place, and never removes what it made of a deleted one. So
its last results are put aside, and it always sees pristine files. Results that come out the same
are moved back, which keeps their times and spares the rebuild. What a build wrote into TREE goes.
"""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path


def listing(top: Path) -> dict[str, tuple[int, int]]:
    """Return the size and time of each file and link."""
    found = {}
    for parent, folders, names in os.walk(top):
        for name in (*names, *(name for name in folders if Path(parent, name).is_symlink())):
            status = (path := Path(parent, name)).lstat()
            found[str(path.relative_to(top))] = status.st_size, status.st_mtime_ns
    return found


def put_aside(path: Path, place: Path) -> None:
    if path.is_symlink() or place.exists():  # After a cut run, that is what the build last saw.
        path.unlink()
    else:
        place.parent.mkdir(parents=True, exist_ok=True)
        path.rename(place)


def main(source: Path, tree: Path, script: str) -> int:
    aside = tree.with_suffix(".aside")
    wanted, present = listing(source), listing(tree)
    for name, state in present.items():
        if state != wanted.get(name):
            put_aside(tree / name, aside / name)
    for folder, _, _ in os.walk(tree, topdown=False):  # CMake may ask whether a folder exists.
        if Path(folder) != tree and not any(Path(folder).iterdir()):
            Path(folder).rmdir()
    for name, state in wanted.items():
        if state != present.get(name):
            if (tree / name).is_dir():
                shutil.rmtree(tree / name)
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / name, tree / name, follow_symlinks=False)

    before = listing(tree)
    if status := subprocess.call([sys.executable, "-B", script], cwd=tree):
        return status
    made = [name for name, state in listing(tree).items() if state != before.get(name)]
    for name in listing(aside).keys() & made:
        if filecmp.cmp(aside / name, tree / name, shallow=False):
            (aside / name).replace(tree / name)
    shutil.rmtree(aside, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
