"""Installs AMD's Python packages of ROCm as one folder: `install_wheels.py PREFIX PACKAGE...`.

It runs in images and on the host, and needs only the standard library. The folder is the one that
`rocm-sdk path --root` makes. Its links into the other packages are replaced by their files, so
that it can be mounted, moved and bundled from as an unpacked tarball can.
"""

import os.path
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, cast

NOT_INSTALLABLE = (zipfile.BadZipFile, tarfile.TarError, EOFError, ChildProcessError)


def _unpack(package: Path, site: Path) -> None:
    if zipfile.is_zipfile(package):
        with zipfile.ZipFile(package) as wheel:
            for entry in wheel.infolist():
                path = wheel.extract(entry, site)
                if entry.external_attr >> 16 & 0o111:
                    Path(path).chmod(0o755)
        return
    # `rocm` comes as source. Its setup.py only chooses the other packages, so it is not built.
    with tarfile.open(package) as source:
        for member in source:
            name = member.name.partition("/src/")[2]
            if member.isfile() and re.fullmatch(r"rocm_sdk(/\w[\w.-]*)+", name):
                (site / name).parent.mkdir(parents=True, exist_ok=True)
                (site / name).write_bytes(cast(IO[bytes], source.extractfile(member)).read())


def _replace_outward_links(root: Path) -> None:
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if not Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(root):
            target = link.resolve()
            link.unlink()
            if target.is_dir():
                shutil.copytree(target, link, copy_function=os.link)
            else:
                link.hardlink_to(target)


def install(prefix: Path, packages: Iterable[Path], say: Callable[[str], None]) -> None:
    site = prefix / ".site"
    for package in packages:
        say(f"unpacking {package.name}")
        _unpack(package, site)
    # -E and -S hide any other ROCm that this Python has.
    argv = [sys.executable, "-E", "-S", "-B", "-Xutf8", "-m", "rocm_sdk", "path", "--root"]
    done = subprocess.run(argv, cwd=site, capture_output=True, encoding="utf-8", errors="replace")
    say(done.stderr)
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"`rocm-sdk path --root` failed ({last})")
    root = Path(done.stdout.splitlines()[-1]).resolve()
    _replace_outward_links(root)
    for item in list(root.iterdir()):
        item.rename(prefix / item.name)
    shutil.rmtree(site)


if __name__ == "__main__":
    install(Path(sys.argv[1]), map(Path, sys.argv[2:]), print)
