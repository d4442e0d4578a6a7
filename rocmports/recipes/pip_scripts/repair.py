"""Usage: repair.py WHEELS DEPENDENCIES REPAIRED PATTERN... Repairs wheels with auditwheel.

The first three are folders. A library stays out of the wheels if its name or path matches a
PATTERN, or if one of the wheels or of their direct dependencies brings it.
"""

import ctypes
import hashlib
import json
import os
import platform
import re
import shutil
import sys
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, Iterator

sys.path.append(str(Path(__file__).parent))  # Python leaves it out when it runs isolated.
_metadata: Any = import_module("wheel_metadata")
_policies: Any = import_module("auditwheel.policy")
_tools: Any = import_module("auditwheel.wheeltools")
_ELFFile = import_module("elftools.elf.elffile").ELFFile
_MACHINE = platform.machine()
_GLIBC = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[1].split(".")[:2]
_THIS_SYSTEM = "manylinux_" + "_".join(_GLIBC)
_VERSIONED = ("libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1", "libz.so.1")
_GPU_CODE = (".hip_fatbin", ".rocm_kpack_ref")


def _kind(file: BinaryIO) -> bytes:
    """Return the bytes that mark an ELF file, with its word size and its processor."""
    header = file.read(20)
    return header[:5] + header[18:]


with Path(sys.executable).open("rb") as _python:
    _PROGRAM = _kind(_python)


def _versions_here() -> "Iterator[str]":
    """Yield the symbol versions of this system's basic libraries, such as GLIBC_2.43."""
    for name in _VERSIONED:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
    for path in set(re.findall(r"/.*", Path("/proc/self/maps").read_text())):
        if Path(path).name.startswith(("libc.so", "ld-linux", *_VERSIONED)):
            with Path(path).open("rb") as file:
                section = _ELFFile(file).get_section_by_name(".gnu.version_d")
                for _, names in section.iter_versions() if section else ():
                    yield next(names).name


def add_this_system(scratch: Path) -> None:
    """Give auditwheel a policy for a glibc that is newer than all of its own, as PEP 600 allows."""
    glibc = _policies.Libc.GLIBC
    policies = json.loads(_policies._POLICY_JSON_MAP[glibc].read_text())
    newest = json.loads(json.dumps(policies[-1]))
    if [*map(int, newest["name"].split("_")[1:])] >= [*map(int, _GLIBC)]:
        return
    versions = newest["symbol_versions"][_MACHINE]
    for family, _, version in (text.partition("_") for text in _versions_here()):
        if family in versions and version != "PRIVATE":
            versions[family].append(version)
    policies.append({**newest, "name": _THIS_SYSTEM, "priority": newest["priority"] - 1})
    _policies._POLICY_JSON_MAP[glibc] = scratch / "policies.json"
    (scratch / "policies.json").write_text(json.dumps(policies))


def gpu_code(folder: Path) -> "list[list[object]]":
    """Return the address and the content of the GPU code in each file that the CPU runs."""
    found: list[list[object]] = []
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            if _kind(file) == _PROGRAM:
                parts = filter(None, map(_ELFFile(file).get_section_by_name, _GPU_CODE))
                found.append([(p["sh_addr"], hashlib.sha256(p.data()).digest()) for p in parts])
    return found


def brought_by_others(wheel: Path, others: "list[Path]") -> "set[str]":
    """Return the libraries in those of `others` on which the wheel depends."""
    requirements = _metadata.values(wheel, "Requires-Dist")
    required = {_metadata.normalized(re.split(r"[^\w.-]", each)[0]) for each in requirements}
    found: set[str] = set()
    for other in (
        each for each in others if _metadata.normalized(each.name.split("-")[0]) in required
    ):
        with zipfile.ZipFile(other) as archive:
            found.update(Path(name).name for name in archive.namelist())
    return {name for name in found if re.fullmatch(r"lib[\w.+-]+\.so[.\d]*", name)}


def prepare(wheel: Path, folder: Path) -> "tuple[Path, list[list[object]]]":
    """Return a copy that claims no more than a build can, and its `gpu_code`.

    auditwheel keeps a manylinux tag that it finds, true or not, and refuses libraries in purelib.
    """
    claimed = _tools.get_wheel_platforms(wheel.name)
    with _tools.InWheelCtx(wheel, folder / wheel.name) as unpacked:
        code = gpu_code(unpacked.path)
        if code:
            for purelib in [*unpacked.path.glob("*.data/purelib")]:
                shutil.copytree(purelib, unpacked.path, dirs_exist_ok=True)
                shutil.rmtree(purelib)
            plain = f"linux_{_MACHINE}"
            _tools.add_platforms(unpacked, [plain], set(claimed) - {plain})
            info = next(unpacked.path.glob("*.dist-info/WHEEL"))
            info.write_text(re.sub(r"(?i)(Root-Is-Purelib:) true", r"\1 false", info.read_text()))
        elif f"linux_{_MACHINE}" in claimed:  # auditwheel has nothing to judge it by.
            _tools.add_platforms(unpacked, [f"{_THIS_SYSTEM}_{_MACHINE}"], claimed)
        else:
            return wheel, []
    return unpacked.out_wheel, code


def repair(wheel: Path, left_out: "list[str]", folder: Path) -> Path:
    (folder / "repaired").mkdir(parents=True)
    prepared, code = prepare(wheel, folder)
    if not code:
        print(f"{wheel.name} has nothing for auditwheel to repair.")
        return prepared
    excluded = (f"--exclude={pattern}" for pattern in left_out)
    sys.argv = ["auditwheel", "repair", f"--wheel-dir={folder}/repaired", *excluded, str(prepared)]
    try:
        if import_module("auditwheel.main").main():
            sys.exit(f"error: auditwheel cannot repair {wheel.name}.")
    except ValueError as error:
        sys.exit(f"error: {error}. Ship it in the wheel, or depend on the package that has it.")
    (repaired,) = (folder / "repaired").iterdir()
    with _tools.InWheelCtx(repaired) as unpacked:
        after = gpu_code(unpacked.path)
    if any(after.count(each) < code.count(each) for each in code):
        sys.exit(f"error: patchelf has changed or moved the GPU code of {wheel.name}.")
    return repaired


def main(wheels: str, dependencies: str, target: str, *patterns: str) -> None:
    os.environ["PATH"] = f"{sys.prefix}/bin:{os.environ.get('PATH', os.defpath)}"  # For patchelf.
    Path(target).mkdir(exist_ok=True)
    own = sorted(Path(wheels).glob("*.whl"))
    others = [*own, *Path(dependencies).glob("*.whl")]
    with tempfile.TemporaryDirectory() as scratch:
        add_this_system(Path(scratch))
        for wheel in own:
            left_out = [*patterns, *sorted(brought_by_others(wheel, others))]
            repaired = repair(wheel, left_out, Path(scratch, wheel.name))
            shutil.copyfile(repaired, Path(target, repaired.name))


if __name__ == "__main__":
    main(*sys.argv[1:])
