"""A wheel and a git URL, each installed in an empty environment, run the main job elsewhere."""

import shutil
import subprocess
import sys

import pytest

from tests.support import REPOSITORY, commit


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_installed(warm_cli, tmp_path, form):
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

    warm_cli.program, warm_cli.env["PYTHONPATH"] = [venv / "bin/rocm-ports"], ""
    assert warm_cli.json("run", "--dry-run")["steps"]  # Every port finds its files.
    assert "4 passed" in warm_cli("run", "--rocm", "6.4-debian").stdout.splitlines()[-1]
