"""Downloads from a loopback server that misbehaves."""

import hashlib
import json

import pytest

from rocmports.config.settings import Settings
from rocmports.errors import Infra
from rocmports.fetch import download
from rocmports.fetch.network import Network
from rocmports.plan import steps
from rocmports.system.activity import Activity
from tests.helpers.downloads import DATA

SHA256 = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def fetch(tmp_path, server, monkeypatch):
    monkeypatch.setattr(download, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(download, "STALL", 0.5)
    server.files["/file"] = DATA

    def fetch(path="/file", cache="cache", offline="no", **more):
        settings = Settings({"cache-dir": [str(tmp_path / cache)], "offline": [offline]})
        step = steps.download(settings, server.url + path, **more)
        with Activity("download", tmp_path / "log") as activity:
            lock = download.LockFile(tmp_path / "lock")
            sha256, reused = download.fetch(step, Network(settings), lock, activity)
        assert hashlib.sha256(step.path.read_bytes()).hexdigest() == sha256
        return sha256, reused

    return fetch


@pytest.mark.parametrize("faults", [["cut"], ["stall"], [429, 503, 500]])
def test_passing_faults_are_outlasted(fetch, server, faults):
    server.faults["/file"] = list(faults)
    assert fetch() == (SHA256, False)
    assert (server.requests[-1][1] is not None) == isinstance(faults[0], str)  # It resumed.
    assert fetch(offline="yes") == (SHA256, True)


@pytest.mark.parametrize(
    ("faults", "message"), [([503] * 9, "answers 503"), (["cut"] * 9, "cut off"), ([404], "404")]
)
def test_lasting_faults_leave_no_file(fetch, server, tmp_path, faults, message):
    server.faults["/file"] = faults
    with pytest.raises(Infra, match=message):
        fetch()
    assert not list(tmp_path.glob("cache/downloads/*/file"))


def test_a_file_that_changed_between_attempts_is_not_spliced(fetch, server):
    server.faults["/file"] = ["cut", 404]
    with pytest.raises(Infra):
        fetch()
    server.files["/file"] = DATA[::-1]
    assert fetch()[0] == hashlib.sha256(DATA[::-1]).hexdigest()


def test_the_lock_file_refuses_a_changed_file(fetch, server, tmp_path):
    fetch()
    assert json.loads((tmp_path / "lock").read_text())["downloads"] == {
        f"{server.url}/file": {"url": f"{server.url}/file", "sha256": SHA256}
    }
    server.files["/file"] = b"other"
    with pytest.raises(Infra, match=f"has changed.*{SHA256}"):
        fetch(cache="another machine")
    with pytest.raises(Infra, match="has changed"):
        fetch(sha256="0" * 64)


def test_a_damaged_cache_entry_is_fetched_again(fetch, tmp_path):
    fetch()
    next(tmp_path.glob("cache/downloads/*/file")).write_bytes(b"damaged")
    assert fetch() == (SHA256, False)


def test_an_index_gives_its_newest_match_and_the_lock_keeps_it(fetch, server):
    server.files |= {"/a-2.9.whl": b"old", "/a-2.10+x.whl": DATA, "/a-2.11.whl": b"later"}
    server.files["/simple/"] = b'<a href="../a-2.9.whl"><a href="../a-2.10%2Bx.whl#sha256=0">'
    assert fetch("/simple/", link=r"a-.*\.whl")[0] == SHA256
    server.files["/simple/"] += b'<a href="../a-2.11.whl">'
    assert fetch("/simple/", link=r"a-.*\.whl", cache="another machine")[0] == SHA256
