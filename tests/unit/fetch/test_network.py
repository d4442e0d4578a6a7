"""Advice when AMD is silent, and the host's own apt and pip settings."""

import pytest

from rocmports.config.settings import Settings
from rocmports.fetch.network import PYPI, Network
from rocmports.rocm import releases
from rocmports.rocm.locations import APT, DEBIAN
from tests.helpers.apt_archive import apt_that_reads, package, publish, signer
from tests.support import write

ROWS = releases.table({})


def network(*mirrors, wanted=()):
    return Network(Settings({"mirror": list(mirrors)}), [releases.lookup(n, ROWS) for n in wanted])


@pytest.mark.parametrize(
    ("wanted", "advice"),
    [
        (["7.2.1"], "--rocm 7.2-debian needs"),
        (["6.4", "7.2"], "--rocm 6.4-debian,7.2-debian needs"),
        (["10.0"], "servers: 5.7-debian, 6.4-debian, 7.2-debian."),
    ],
)
def test_silence_of_amd_names_the_debian_row_of_that_version(wanted, advice):
    assert advice in str(network(wanted=wanted).unanswered(APT, "does not answer"))


def test_silence_of_others_names_no_row():
    mirrored = network("deb.debian.org=http://mirror.example/debian", wanted=["7.2"])
    assert "-debian" not in str(mirrored.unanswered(mirrored.mirrored(DEBIAN), "does not answer"))


@pytest.fixture
def host_archive(server, tmp_path, monkeypatch):
    """Real apt, with settings of its own, has read a mirror of Debian that is on loopback."""
    (tmp_path / "gpg").mkdir(mode=0o700)
    with signer(tmp_path / "gpg") as gpg:
        header = "Origin: Debian\nLabel: Debian\nCodename: forky\n"
        publish(server, gpg, "/site", "forky", [package("one", "1")], header)
        monkeypatch.setenv("APT_CONFIG", str(apt_that_reads(f"{server.url}/site", gpg, tmp_path)))
    return f"{server.url}/site"


def test_the_hosts_mirror_of_debian_is_followed_if_it_has_the_suites(host_archive):
    assert network().following_host_apt(["forky"]).mirrored(DEBIAN) == host_archive
    assert network().following_host_apt(["forky", "experimental"]).mirrored(DEBIAN) == DEBIAN
    named = network("deb.debian.org=http://mirror.example")
    assert named.following_host_apt(["forky"]).mirrored(DEBIAN) == "http://mirror.example/debian"


@pytest.fixture
def pip_index(tmp_path, monkeypatch):
    def set_index(url):
        text = f"[global]\nindex_url = {url}\n"
        monkeypatch.setenv("PIP_CONFIG_FILE", str(write(tmp_path / "pip.conf", text)))

    for name in ("PIP_INDEX_URL", "PIP_TRUSTED_HOST"):
        monkeypatch.delenv(name, raising=False)
    return set_index


def test_the_hosts_index_is_asked_before_pypi(server, pip_index):
    pip_index(f"{server.url}/site/simple/")
    server.files["/site/simple/held/"] = b"<html>"
    assert network().following_host_pip(f"{PYPI}/held/") == f"{server.url}/site/simple/held/"
    assert network().following_host_pip(f"{PYPI}/other/") == f"{PYPI}/other/"
    named = network("pypi.org=http://mirror.example")
    assert named.following_host_pip(f"{PYPI}/held/") == f"{PYPI}/held/"


def test_images_get_an_index_that_they_may_keep(pip_index, monkeypatch):
    for url in (PYPI, "https://me:sesame@site.example/simple", "http://localhost:3141/simple"):
        pip_index(url)
        assert network().pip_configuration() == ""
    monkeypatch.setenv("PIP_INDEX_URL", "https://site.example/simple/")
    assert network().pip_configuration() == "[global]\nindex-url = https://site.example/simple\n"
    assert "mirror.example/simple" in network("pypi.org=https://mirror.example").pip_configuration()
