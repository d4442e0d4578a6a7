"""A wheel and a git URL, each installed in an empty environment, work from another folder."""

import shutil
import subprocess
import sys

import pytest

from tests.support import REPOSITORY, Cli, commit, extended, write

USERS_PORT = """
    from frameworks import NAME
    from rocmports.api import Offer, Port, Suite

    check = Suite(lambda job: [job.command("check", "true")])
    PORT = Port(id=NAME, offer=lambda release: Offer(prebuilt="nothing"), suites={"check": check})
"""


@pytest.mark.parametrize("form", ["wheel", *extended("git")])
def test_installed(cli, tmp_path, form):
    copy, venv = tmp_path / "repository", tmp_path / "venv"
    for name in ("rocmports", "frameworks", "docker"):
        shutil.copytree(REPOSITORY / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, copy)
    pip, package = [sys.executable, "-m", "pip", "--quiet"], f"git+{commit(copy).as_uri()}"
    if form == "wheel":
        subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy])
        (package,) = tmp_path.glob("*.whl")
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", venv])
    subprocess.check_call([*pip, "--python", venv, "install", "--no-compile", package])
    shutil.rmtree(copy)
    assert not list(venv.glob("lib/*/site-packages/frameworks"))

    cli.program, cli.env["PYTHONPATH"] = [venv / "bin/rocm-ports"], ""
    cells = cli.json("run", "--dry-run")["cells"]  # Every port finds its files.
    assert {cell["id"].split("/")[0] for cell in cells} == {"tf", "caffe2", "whisper", "superbench"}

    # The user's project has a package with the name of ours, and a port that imports it.
    own = write(tmp_path / "project/frameworks/__init__.py", "NAME = 'mine'").parents[1]
    write(own / "port.py", USERS_PORT)
    project = Cli(own, PYTHONPATH=own, ROCMPORTS_CACHE_DIR=tmp_path / "cache")
    write(own / "rocm-ports.yaml", "ports: [port.py]")
    for program in ([venv / "bin/rocm-ports"], [venv / "bin/python", "-m", "rocmports"]):
        planned = project.json("run", "--dry-run", program=program)["cells"]
        assert [cell["id"] for cell in planned] == ["mine/7.2/gfx942/check"]
        assert project.json("whisper.test", "--dry-run", program=program)["cells"]

    # These compile the package's own HIP and C files, in images made from its Dockerfiles.
    assert "2 passed" in cli("run", "--rocm=6.4-debian", "--suite=audit").stdout.splitlines()[-1]
    (cell,) = cli.json("rehearse", "true", "--rocm=6.4-debian", status=1)["cells"]
    assert "never opened the GPU" in cell["reason"]
