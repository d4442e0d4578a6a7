"""Submodules follow --mirror, and wheels the host's own index."""

from rocmports.config.settings import Settings
from rocmports.fetch import clone, download
from rocmports.fetch.network import PYPI, Network
from rocmports.plan import steps
from rocmports.plan.steps import Clone
from rocmports.system.activity import Activity
from tests.support import commit, git, write


def test_a_mirror_leaves_another_owners_submodule_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    source = commit(write(tmp_path / "source/file").parent)
    for owner in ("ROCm", "ROCmSoftwarePlatform"):
        module = commit(write(tmp_path / owner / "module/owner", owner).parent)
        git(source, "submodule", "add", "--quiet", module.as_uri(), owner)
    (tmp_path / "ROCm").rename(tmp_path / "mirror")
    settings = Settings({"mirror": [f"{tmp_path.as_uri()}/ROCm/={tmp_path.as_uri()}/mirror/"]})
    step = Clone(name="clone", url=commit(source).as_uri(), ref="main", path=tmp_path / "clone")
    with Activity("clone", tmp_path / "log") as activity:
        clone.clone(step, Network(settings), activity, lambda: None)
    owners = sorted(path.read_text() for path in step.path.glob("*/owner"))
    assert owners == ["ROCm", "ROCmSoftwarePlatform"]


def test_a_wheel_comes_from_the_hosts_index(tmp_path, server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/site/simple")
    server.files["/site/simple/one/"] = b'<a href="../../files/one-1.whl">one</a>'
    server.files["/site/files/one-1.whl"] = b"wheel"
    settings = Settings({"cache-dir": [str(tmp_path / "cache")]})
    step = steps.download(settings, f"{PYPI}/one/", link=r"one-.*\.whl")
    with Activity("download", tmp_path / "log") as activity:
        download.fetch(step, Network(settings), download.LockFile(tmp_path / "lock"), activity)
    assert step.path.read_bytes() == b"wheel"
