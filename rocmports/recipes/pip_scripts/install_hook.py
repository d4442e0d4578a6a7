"""Usage: install_hook.py WHEELS SOURCE. Adds our import hook to the environment that runs this.

The folder WHEELS has the wheels that are installed there, which were built from SOURCE.
"""

import filecmp
import os
import re
import runpy
import shutil
import sys
import sysconfig
import zipfile
from importlib.util import find_spec
from pathlib import Path

HOOK = Path(__file__).with_name("_rocmports_importlib_bootstrap.py")
PLUGIN = HOOK.with_name("_rocmports_collection.py")
IS_FOR_TESTS = runpy.run_path(str(HOOK))["IS_FOR_TESTS"]
SITE = Path(sysconfig.get_path("platlib")).resolve()
_MODULE = re.compile(r"\w+\.so|.*\.(py|abi3\.so|cpython-[^/]*\.so)")


def modules_of(wheel: Path) -> "list[Path]":
    """Return the files of a wheel's modules, from the top of site-packages."""
    with zipfile.ZipFile(wheel) as archive:
        names = [re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name) for name in archive.namelist()]
    return [Path(name) for name in names if _MODULE.fullmatch(name) and (SITE / name).exists()]


def root_of(top: str, modules: "list[Path]", source: Path) -> str:
    """Return the folder from which a package or a lone module was copied into the wheels."""
    own = [module for module in modules if module.parts[0] == top]
    folders = [path.parent for path in source.rglob(top)]
    folders = [path for path in folders if not IS_FOR_TESTS(str(path.relative_to(source)))]

    def likeness(folder: Path) -> "tuple[int, int]":
        return len(filecmp.cmpfiles(folder, SITE, own, shallow=False)[0]), -len(folder.parts)

    return os.path.relpath(max(folders, key=likeness), SITE) if folders else ""


def main(folder: Path, source: Path) -> None:
    wheels = sorted(folder.glob("*.whl"))
    modules = [module for wheel in wheels for module in modules_of(wheel)]
    # What the wheels have left out by mistake must not come from the source either.
    tops = {module.parts[0] for module in modules} or {w.name.partition("-")[0] for w in wheels}
    roots = {
        path.stem: os.path.relpath(path.parent, SITE)
        for path in source.glob("src/*")
        if path.stem.isidentifier()
        and (path.suffix == ".py" or any(path.glob("*.py")))
        and not (IS_FOR_TESTS(path.name) or path.stem == "__init__" or find_spec(path.stem))
    }
    for top in sorted(top for top in tops if not IS_FOR_TESTS(top)):
        roots[top.partition(".")[0]] = root_of(top, modules, source)
    for file in (HOOK, PLUGIN):
        shutil.copyfile(file, SITE / file.name)
    info = SITE / "rocmports_hook-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rocmports-hook\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[pytest11]\n{PLUGIN.stem} = {PLUGIN.stem}\n")
    call = f"install({os.path.relpath(source, SITE)!a}, {roots!a})"
    (SITE / f"{HOOK.stem}.pth").write_text(f"import {HOOK.stem}; {HOOK.stem}.{call}\n")
    print(f"Imported only from the installed wheels: {', '.join(sorted(roots))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
