"""A package index in the shape of AMD's, made from any folder that holds a ROCm.

It imitates TheRock's build_tools/_therock_utils/py_packaging.py and the templates beside it. The
runtime's files are in `_rocm_sdk_core`, and each target's in `_rocm_sdk_libraries`. The prefix,
`_rocm_sdk_devel`, comes as a tar file of the other files and of links into those two. A link to a
file becomes a hard link.
"""

import io
import stat
import tarfile
import zipfile
from pathlib import PurePosixPath

INDEX = "/rocm/whl-next"
RUNTIME = ("bin", "lib", "llvm", ".info")
ROCM_SDK = """
import os, sys, tarfile
from importlib import metadata
from pathlib import Path

import rocm_sdk_devel

assert sys.argv[1:] == ["path", "--root"] and metadata.files("rocm-sdk-devel")
package = Path(rocm_sdk_devel.__file__).parent
site, root = package.parent, package.parent / "_rocm_sdk_devel"
with tarfile.open(package / "_devel.tar") as tar:
    links = []
    for member in tar:
        path = site / member.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not member.issym():
            path.write_bytes(tar.extractfile(member).read())
            path.chmod(member.mode)
        elif os.name == "nt":
            os.link(os.path.normpath(path.parent / member.linkname), path)
        else:
            path.symlink_to(member.linkname)
            links.append(path)
for path in filter(Path.is_file, links):
    if (real := path.resolve()).is_relative_to(site.resolve()):
        path.unlink()
        os.link(real, path)
for manifest in site.glob("_rocm_sdk_libraries/.devel_links/*"):
    name = manifest.read_text()
    (root / name).parent.mkdir(exist_ok=True)
    os.link(site / "_rocm_sdk_libraries" / name, root / name)
print(root)
"""


def _tar(entries, mode="w"):
    """`entries` has each name with a file's mode and bytes, or with a link's target."""
    with tarfile.open(fileobj=(made := io.BytesIO()), mode=mode) as tar:
        for name, entry in entries.items():
            member, data = tarfile.TarInfo(name), b""
            if isinstance(entry, str):
                member.type, member.linkname = tarfile.SYMTYPE, entry
            else:
                member.mode, data = entry
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return made.getvalue()


def _wheel(name, version, entries):
    about = f"{name.replace('-', '_')}-{version}.dist-info"
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    entries = entries | {f"{about}/METADATA": (0o644, text.encode())}
    entries[f"{about}/RECORD"] = 0o644, "".join(f"{each},,\n" for each in entries).encode()
    with zipfile.ZipFile(made := io.BytesIO(), "w") as wheel:
        for each, (mode, data) in entries.items():
            entry = zipfile.ZipInfo(each)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(entry, data)
    return made.getvalue()


def _packages(tree, targets):
    core, devel = {}, {}
    for path in sorted(tree.rglob("*")):
        name = PurePosixPath(path.relative_to(tree))
        if path.is_symlink():
            devel[f"_rocm_sdk_devel/{name}"] = str(path.readlink())
        elif path.is_file():
            entry = stat.S_IMODE(path.stat().st_mode), path.read_bytes()
            if name.parts[0] in RUNTIME:
                core[f"_rocm_sdk_core/{name}"] = entry
                entry = "../" * len(name.parts) + f"_rocm_sdk_core/{name}"
            devel[f"_rocm_sdk_devel/{name}"] = entry
    empty = 0o644, b""
    yield "rocm-sdk-core", core
    yield "rocm-sdk-libraries", {"_rocm_sdk_libraries/__init__.py": empty}
    packed = {"rocm_sdk_devel/_devel.tar": (0o644, _tar(devel))}
    yield "rocm-sdk-devel", packed | {"rocm_sdk_devel/__init__.py": empty}
    for gfx in targets:
        kernels = f".kpack/blas_lib_{gfx}.kpack"
        files = {kernels: empty, f".devel_links/{gfx}": (0o644, kernels.encode())}
        yield f"rocm-sdk-device-{gfx}", {f"_rocm_sdk_libraries/{n}": e for n, e in files.items()}


def publish(server, tree, version, targets, platform="linux_x86_64", rocm_sdk=ROCM_SDK):
    """Serve the packages. Each page also lists files of other versions and systems, which 404."""

    def add(name, file, data):
        others = [file.replace(version, other) for other in (f"{version}rc1", "99.0.0")]
        others += [file.replace(platform, other) for other in ("win_amd64", "linux_x86_64")]
        links = (f'<a href="{each}#sha256=0">{each}</a>' for each in [file, *others])
        server.files[f"{INDEX}/{name}/"] = "\n".join(links).encode()
        server.files[f"{INDEX}/{name}/{file}"] = data

    source = {"setup.py": "raise SystemExit", "src/rocm_sdk/__init__.py": ""}
    source["src/rocm_sdk/__main__.py"] = rocm_sdk
    entries = {f"rocm-{version}/{name}": (0o644, text.encode()) for name, text in source.items()}
    add("rocm", f"rocm-{version}.tar.gz", _tar(entries, "w:gz"))
    for name, entries in _packages(tree, targets):
        file = f"{name.replace('-', '_')}-{version}-py3-none-{platform}.whl"
        add(name, file, _wheel(name, version, entries))
