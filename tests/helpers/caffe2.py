"""What the tests of the port caffe2 share."""

import zipfile

from tests.support import WORKSPACES

TODAY, EARLY = WORKSPACES / "caffe2-today", WORKSPACES / "caffe2-2018"
PYTHON_TESTS = WORKSPACES / "caffe2-python"


def make_wheel(path, metadata=(), files=None):
    """Write a wheel, whose package, version and tags are those of its name."""
    name, version, tag = path.stem.split("-", 2)
    lines = "Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata, ""
    about = {
        "METADATA": "\n".join(lines),
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "RECORD": "",
    }
    members = {f"{name}-{version}.dist-info/{file}": text for file, text in about.items()}
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in (members | (files or {})).items():
            wheel.writestr(member, text)
    return path


def version_file(commit="Unknown", **facts):
    """torch/version.py, laid out as PyTorch's build writes it."""
    facts = {"cuda": None, "hip": None} | facts
    lines = [f"{name}: Optional[str] = {value!r}" for name, value in facts.items()]
    return {"torch/version.py": "\n".join([f"git_version = {commit!r}", *lines, ""])}
