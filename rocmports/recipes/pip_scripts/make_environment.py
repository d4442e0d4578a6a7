"""Usage: make_environment.py NEW [WHEELS [SOURCE]]. Copies the environment that runs this to NEW.

WHEELS is a folder of wheels, or a file that lists some, to install there. SOURCE is what they were
built from, for our import hook. Copying is far quicker than installing the same packages again.
"""

import os
import runpy
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

_HERE = Path(__file__).parent
_IDENTITY, _MADE_FROM = "rocmports-identity", "rocmports-made-from"


def copy(old: Path, new: Path) -> None:
    shutil.rmtree(new, ignore_errors=True)
    subprocess.check_call(["cp", "--archive", "--reflink=auto", "-T", "--", str(old), str(new)])
    (new / _IDENTITY).write_text(uuid.uuid4().hex)
    (new / _MADE_FROM).write_text("")
    # Only our own names for the folders differ, and so it does not matter how a path is quoted.
    common = os.path.commonpath([old, new])
    before, after = (os.fsencode(path.relative_to(common)) for path in (old, new))
    for file in (new / "pyvenv.cfg", *(new / "bin").iterdir()):
        data = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
        if before in data and b"\0" not in data:
            file.write_bytes(data.replace(before, after))


def install(python: Path, wheels: Path) -> None:
    listed = wheels.read_text().split() if wheels.is_file() else sorted(wheels.glob("*.whl"))
    # pip would leave out a wheel whose very version the image has, unless it is forced.
    options = "--no-index", "--no-deps", "--force-reinstall", "--disable-pip-version-check"
    if listed and subprocess.call([python, "-I", "-m", "pip", "install", *options, *listed]):
        sys.exit(1)


def main(new: Path, wheels: "Path | None" = None, source: "Path | None" = None) -> None:
    old, python, made_from = Path(sys.prefix), new / "bin/python", ""
    if (old / _IDENTITY).exists():
        digest_of = runpy.run_path(str(_HERE / "download.py"))["digest_of"]
        made_from = (old / _IDENTITY).read_text() + (digest_of(wheels, "*.whl") if wheels else "")
    if made_from and (new / _MADE_FROM).exists() and (new / _MADE_FROM).read_text() == made_from:
        print("The environment that --incremental has kept is up to date.")
        return
    copy(old, new)
    if wheels:
        install(python, wheels)
    if wheels and source:
        subprocess.check_call([python, "-IB", _HERE / "install_hook.py", wheels, source])
    (new / _MADE_FROM).write_text(made_from)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
