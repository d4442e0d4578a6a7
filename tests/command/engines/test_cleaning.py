"""Cleaning removes what this tool made, and never the user's files beside it."""

import pytest

from rocmports.cache.entries import AREAS
from tests.support import commit, write

EVERYTHING = "runner.clean", "--engine=host", "--older-than=0"
NAMES = ("mine", "ccache", "0123456789abcdef", "toy-7.2-0123456789abcdef", "f" * 32, ".a.partial")


@pytest.fixture
def cache(toy):
    return toy.env["ROCMPORTS_CACHE_DIR"]


def fill(toy, server):
    """Make a clone, a build and a download."""
    source = commit(write(toy.cwd / "source/build.sh", 'echo case a passed >"$1"').parent)
    server.files["/file"] = b"case a passed\n"
    flags = "--source", source, "--ref=main", "--url", f"{server.url}/file"
    toy("toy.test", "--suite=built,download", *flags)


def kinds(document):
    return {item["kind"] for item in document["items"]}


@pytest.mark.parametrize("shape", ["{}", "{}/data"], ids=["files", "folders"])
def test_the_users_files_stay_whatever_their_names(toy, cache, server, shape):
    folders = (*AREAS, "claims", "used", "stamps", "home")
    mine = [write(cache / folder / shape.format(name)) for folder in folders for name in NAMES]
    for path in mine:
        path.write_bytes(b"\xff mine")
    fill(toy, server)
    assert kinds(toy.json(*EVERYTHING)) == {"builds", "downloads", "sources"}
    assert all(path.read_bytes() == b"\xff mine" for path in mine)
    left = {entry.name for area in AREAS for entry in cache.glob(f"{area}/*")}
    assert left == set(NAMES)


def test_a_folder_that_a_run_has_read_is_still_the_users(toy, cache):
    script = write(cache / "sources/mine-0123456789abcdef/build.sh", 'echo case a passed >"$1"')
    toy("toy.test", "--suite=built", "--source", script.parent)
    assert kinds(toy.json(*EVERYTHING)) == {"builds"} and script.exists()
