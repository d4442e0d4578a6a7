"""Cells under real Apptainer, as a user with no privileges and no Docker."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.cluster_support import checkout
from tests.e2e.small_image import SmallImage, docker, registry
from tests.support import REPOSITORY, Cli, eventually, outcomes, stand_in_gpus, write

pytestmark = pytest.mark.extended

NOBODY = 65534


@pytest.fixture(scope="module")
def public():
    """A folder that any user may read, with the tool and its libraries.

    pytest's own folders are closed to other users, and the checkout and its .venv may be too.
    """
    with tempfile.TemporaryDirectory(prefix="apptainer-") as name:
        (folder := Path(name)).chmod(0o755)
        for package in ("rocmports", "frameworks", "docker"):
            shutil.copytree(REPOSITORY / package, folder / "tool" / package)
        unused = shutil.ignore_patterns("mypy", "selenium", "pip")
        shutil.copytree(sysconfig.get_path("purelib"), folder / "libraries", ignore=unused)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield folder


@pytest.fixture(scope="module")
def image(public):
    """Built by Docker, and pushed to a folder and to a registry."""
    small = SmallImage(public / "image")
    builder = Cli(
        checkout(public / "builder", small.settings), ROCMPORTS_CACHE_DIR=public / "cache"
    )
    try:
        small.load(builder)
        with registry(public / "registry") as address:
            small.stores = {"folder": public / "shared: images", "registry": address}
            for store in small.stores.values():
                builder("demo.image", "--push", store)
            yield small
    finally:
        small.remove()


@pytest.fixture
def user(public, image):
    home = Path(tempfile.mkdtemp(dir=public))
    cli = Cli(
        checkout(home / "work, with: marks", image.settings),
        HOME=home,
        XDG_CACHE_HOME=home / "my cache",
        PYTHONPATH=f"{public}/tool:{public}/libraries",
        PATH="/usr/local/bin:/usr/bin:/bin",
        **stand_in_gpus(home, "gfx942", "gfx942", devices=True),
    )
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    cli.program = [*become, "/usr/bin/python3", "-m", "rocmports"]
    return cli


@pytest.mark.parametrize("store", ["folder", "registry"])
def test_cells_run_in_an_image_that_was_built_elsewhere(user, image, store):
    word = """a,b $(id) `id` "c" 'd' \\z"""
    flags = "--engine=apptainer", "--suite=gpu,wrong,bundle", "--devices=1", f"--env=WORD={word}"
    flags += (f"--env=DEV={user.env['ROCMPORTS_DEV']}", "--harmless-env=WORD")
    cells = user.cells("demo.test", *flags, "--pull", image.stores[store], status=1)
    assert outcomes(cells) == {"gpu": "passed", "wrong": "failed", "bundle": "passed"}
    notes = cells["gpu"]["notes"]
    assert notes["run-as"].startswith("/cache/builds/") and cells["gpu"]["rocm_version"] == "7.2.4"
    assert (notes["user"], notes["word"]) == (str(NOBODY), f"{word}.")
    assert (notes["devices"], notes["mask"]) == ("renderD129,.", "0")
    assert cells["wrong"]["notes"]["devices"] == "."

    again = user.cells("demo.test", *flags, "--offline", status=1)
    assert again["gpu"]["notes"]["build"] == notes["build"]


@pytest.mark.parametrize("kind", ["sandbox", "sif", "archive", "reference"])
def test_the_user_names_an_image(user, image, public, kind):
    name = {"sandbox": image.root, "sif": public / "own.sif", "archive": public / "own.tar"}.get(
        kind
    )
    if kind == "sif":
        subprocess.run(["apptainer", "--silent", "build", name, image.root], check=True)
    elif kind == "archive":
        docker("save", "--output", name, image.tag)
        name.chmod(0o644)
    elif kind == "reference":
        image.tags.add(name := f"{image.stores['registry']}/own:1")
        docker("tag", image.tag, name)
        docker("push", name)
    flags = ["--engine=apptainer"] * (kind == "reference")  # No other engine could run a file.
    cell = user.cells("demo.test", "--suite=cpu", "--rocm=7.2", "--image", name, *flags)["cpu"]
    assert cell["outcome"] == "passed" and cell["notes"]["user"] == str(NOBODY)


def test_variables_are_on_no_command_line(user, image):
    log = user.cwd / "command-lines"
    spy = f'#!/bin/sh\necho "$*" >>"{log}"\nexec {shutil.which("apptainer")} "$@"\n'
    folder = write(user.env["HOME"] / "spy/apptainer", spy, executable=True).parent
    folder.chmod(0o755)
    user.env["PATH"] = f"{folder}:{user.env['PATH']}"
    flags = "--rocm=7.2", f"--image={image.root}", "--env=HF_TOKEN=hf_opensesame"
    assert "HF_TOKEN=hf_opensesame" in user("demo.exec", *flags, "--", "env").stdout
    assert "exec" in log.read_text() and "opensesame" not in log.read_text()


def test_a_time_limit_ends_the_container(user, image):
    flags = "--suite=slow", "--rocm=7.2", f"--image={image.root}", "--env=HOLD=/bin", "--timeout=3"
    word = f"WORD={user.cwd.parent.name}"
    assert "timed out" in user.cells("demo.test", *flags, "--env", word, status=1)["slow"]["reason"]
    search = ["grep", "-qsF", word, *Path("/proc").glob("[0-9]*/environ")]
    eventually(lambda: subprocess.call(search))


def test_it_says_where_images_come_from(user, image):
    flags = "demo.image", "--engine=apptainer", "--rocm=6.4-debian"
    assert "fetch --push" in user(*flags, status=3).text
    assert "lacks rocmports/base" in user(*flags, "--pull", image.stores["registry"], status=3).text
    assert "builds no images" in user(*flags, "--push=images", status=2).text
    assert "does not exist" in user(*flags, "--image=lost.sif", status=2).text
