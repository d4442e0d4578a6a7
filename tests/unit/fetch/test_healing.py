"""Clones and downloads follow what moved upstream, and repair what was damaged in the cache."""

import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rocmports.cache import sources
from rocmports.plan.steps import Clone, Copy, Download
from rocmports.system import files
from tests.helpers.steps import outcome, run
from tests.support import Server, commit, git, write


@pytest.fixture(autouse=True)
def _lock_file_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cloning(source, tmp_path):
    git(commit(source), "tag", "--message=One", "v1")
    return Clone(name="clone", url=source.as_uri(), ref="v1", path=tmp_path / "cache/sources/one")


def test_a_moved_tag_is_followed(cloning, source, tmp_path):
    assert [outcome(tmp_path, cloning) for _ in range(2)] == ["passed", "reused"]
    write(source / "tests", "moved")
    git(commit(source), "tag", "--force", "--message=Two", "v1")
    assert outcome(tmp_path, cloning) == "passed"
    assert (cloning.path / "tests").read_text() == "moved"


def test_a_clone_from_a_server_has_the_version_of_the_original(cloning, source, tmp_path):
    write(source / "tests", "later")
    git(commit(source), "update-server-info")
    with Server() as server:
        served = (path for path in (source / ".git").rglob("*") if path.is_file())
        server.files |= {f"/{path.relative_to(source / '.git')}": path for path in served}
        server.files["/info/refs?service=git-upload-pack"] = server.files["/info/refs"]
        assert outcome(tmp_path, replace(cloning, url=server.url, ref="HEAD")) == "passed"
    assert git(cloning.path, "describe") == git(source, "describe")
    assert git(source, "describe").startswith("v1-1-g")


@pytest.mark.parametrize("harm", ["empty", "garble", "remove"])
@pytest.mark.parametrize(
    "pattern",
    ["tests", ".git/HEAD", ".git/index", ".git/config", ".git/shallow", ".git/objects/??/*"],
)
def test_a_damaged_clone_heals_and_spares_the_repository_around_it(
    cloning, tmp_path, pattern, harm
):
    write(tmp_path / ".gitignore", "/*/\n")
    mine = write(commit(tmp_path) / "untracked")
    run(tmp_path, cloning)
    for path in list(cloning.path.glob(pattern)):
        path.unlink()
        if harm != "remove":
            path.write_text("" if harm == "empty" else "garbled")
    result = run(tmp_path, cloning)["clone"]
    assert result.ok, result.log.read_text()
    assert (cloning.path / "tests").read_text() == "case one passed\n" and mine.exists()


def test_submodules_are_cloned_and_an_uninitialised_one_is_copied_as_an_empty_folder(
    source, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    module = commit(write(tmp_path / "module/file", "text").parent)
    git(commit(source), "submodule", "add", "--quiet", module.as_uri(), "third_party/module")
    git(commit(source), "clone", "--quiet", ".", tmp_path / "shallow")
    copying = Copy(name="copy", tree=tmp_path / "shallow", path=(copy := tmp_path / "copy"))
    sources.sync(copying)
    assert list((copy / "third_party/module").iterdir()) == []
    assert sources.sync(copying)[1]
    git(tmp_path / "shallow", "submodule", "update", "--quiet", "--init")
    sources.sync(copying)
    assert (copy / "third_party/module/file").exists()

    step = Clone(name="clone", url=source.as_uri(), ref="main", path=tmp_path / "cache/sources/a")
    assert [outcome(tmp_path, step) for _ in range(2)] == ["passed", "reused"]
    (step.path / "third_party/module/file").unlink()
    assert outcome(tmp_path, step) == "passed"
    assert (step.path / "third_party/module/file").read_text() == "text"

    files.remove(module)
    alone = replace(step, path=tmp_path / "cache/sources/b", submodules=False)
    assert [outcome(tmp_path, alone) for _ in range(2)] == ["passed", "reused"]
    assert list((alone.path / "third_party/module").iterdir()) == []


def downloading(tmp_path, url, **more):
    return Download(name="get", url=url, path=tmp_path / "cache/downloads/one/file", **more)


@pytest.mark.parametrize("name", [".note.json", "file", "a-2.whl"])
def test_a_damaged_download_heals(server, tmp_path, name):
    page = (
        b'<!-- <a href="a-3.whl"> --><a data-href="a-4.whl" HREF=a-2.whl#x>2</a><a href="a-1.whl">'
    )
    server.files |= {"/": page, "/a-2.whl": b"wheel"}
    step = downloading(tmp_path, f"{server.url}/", link=r"a-\d\.whl")
    run(tmp_path, step)
    files.write_text(step.path.with_name(name), "")
    assert run(tmp_path, step)["get"].ok
    assert step.path.read_bytes() == step.path.with_name("a-2.whl").read_bytes() == b"wheel"


@pytest.mark.parametrize(
    ("lengths", "result"), [([3, 9, 9], "passed"), (range(99, 0, -1), "infra")]
)
def test_a_cut_download_with_no_length_is_not_accepted(tmp_path, monkeypatch, lengths, result):
    monkeypatch.setattr("rocmports.fetch.download.FIRST_PAUSE", 0)
    lengths = iter(lengths)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * next(lengths, 0))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        step = downloading(tmp_path, f"http://127.0.0.1:{server.server_port}/file")
        found = outcome(tmp_path, step)
        server.shutdown()
    assert found == result
    assert step.path.read_bytes() == b"x" * 9 if result == "passed" else not step.path.exists()
