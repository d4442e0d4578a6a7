"""Which releases serve which targets, where, and which numbers are no release at all."""

import pytest

from rocmports.binary import matching
from rocmports.compare.bisect_releases import candidates
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Unsupported
from rocmports.fetch import release_index
from rocmports.plan import channels
from rocmports.plan.environment import Rocm
from rocmports.rocm import releases, targets
from tests.helpers.releases import page

ROWS = releases.table({})


def release(name):
    return releases.lookup(name, ROWS)


@pytest.mark.parametrize(
    ("gfx", "before", "first"),
    [
        *((gfx, "7.9", "7.10") for gfx in ("gfx90a", "gfx1100", "gfx1150", "gfx1201")),
        *((gfx, "7.12", "7.13") for gfx in ("gfx1010", "gfx1030", "gfx1033", "gfx1036")),
        *((gfx, "7.9", "7.10") for gfx in ("gfx906", "gfx908")),
        ("gfx1035", "7.12", "7.13"),
        ("gfx1103", "7.10", "7.11"),
        ("gfx1153", "7.13", "7.14"),
        ("gfx90c", "7.14", "10.0"),
    ],
)
def test_the_first_tarball_of_each_target(gfx, before, first):
    assert channels.served(release(first), gfx) == [gfx]
    with pytest.raises(Unsupported, match=f"the first release that does is {first}"):
        channels.served(release(before), gfx)


def test_early_nightlies_serve_cards_and_no_integrated_gpu():
    served = channels.served(release("7.12.0a20260218"), "gfx103X")
    assert served == ["gfx1030", "gfx1031", "gfx1032", "gfx1034"]


@pytest.mark.parametrize("gfx", ["gfx94X", "gfx950", "gfx125X"])
def test_instinct_has_no_tarball_for_windows(gfx):
    assert channels.served(release("10.0"), gfx, "linux")
    with pytest.raises(Unsupported, match="on Windows"):
        channels.served(release("10.0"), gfx, "windows")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("10.0.0rc4", "rocm.prereleases.amd.com/tarball-multi-arch/"),
        ("10.1.0rc0", "rc.repo.amd.com/rocm/core/tarball/"),
        ("10.2-pip", "stable.repo.amd.com/rocm/whl-next/"),
        ("7.14-pip", "repo.amd.com/rocm/whl-multi-arch/"),
        ("10.0.0rc4-pip", "rocm.prereleases.amd.com/whl-multi-arch/"),
        ("10.1.0a20260822-pip", "rocm.nightlies.amd.com/whl-multi-arch/"),
        ("10.3.0a20261116-pip", "nightly.repo.amd.com/rocm/whl-next/"),
    ],
)
def test_the_hosts_of_candidates_and_wheels(name, start):
    assert channels.address(release(name), ["gfx1151"]).startswith(f"https://{start}")


def test_wheels_have_their_rows_version_and_start_at_7_14():
    assert release("7.14-pip").version == ROWS["7.14"].version
    with pytest.raises(Unsupported, match=r"starts at ROCm 7\.14; use --rocm 7\.2\.4"):
        channels.served(release("7.2-pip"), "gfx942")


def test_a_bisection_between_wheels_stays_on_wheels():
    def between(good, bad):
        return candidates(Settings({"rocm": [good, bad], "dry-run": ["true"]}), (), False, None)[
            1:-1
        ]

    assert between("7.14-pip", "10.2-pip") == ["10.0-pip", "10.1-pip"]
    assert between("10.0", "10.3") == ["10.1", "10.2"]


def test_the_first_revision_of_gfx1250_is_served_as_gfx1250():
    assert targets.parse("gfx1250-strict:xnack-") == targets.parse("MI455X") == "gfx1250"
    assert Rocm(release("10.2"), ["gfx1250"], Settings()).env["HSA_DISABLE_GFX12_STRICT"] == "1"
    assert matching.kept("gfx1250-strict", ["gfx1250"])
    assert not matching.kept("gfx1250-strict", ["gfx942"])
    assert not matching.serves("gfx1250-strict", "gfx1250")


def test_nightlies_are_fetched_from_the_host_that_lists_them(server):
    nights = {"/old/tarball-multi-arch/": "10.1.0a20260822", "/new/": "10.1.0a20260823"}
    mirrors = [f"rocm.nightlies.amd.com={server.url}/old"]
    mirrors.append(f"nightly.repo.amd.com/rocm/core/tarball={server.url}/new")
    for folder, version in nights.items():
        server.files[folder] = page([f"gfx1151-{version}"]).encode()
    listed = release_index.published(Settings({"mirror": mirrors}), "nightly", "gfx1151")
    assert listed == list(nights.values())
    old, new = (channels.address(release(version), ["gfx1151"]) for version in listed)
    assert old.startswith("https://rocm.nightlies.amd.com/tarball-multi-arch/")
    assert new.startswith("https://nightly.repo.amd.com/rocm/core/tarball/")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("7.1.25421", "HIP's version of ROCm 7.1. Pass --rocm 7.1"),
        ("6.4.43482-0f2d60242", "HIP's version of ROCm 6.4"),
        ("7.16.26332", "HIP's version. ROCm's is in"),
        ("30.30.1", "amdgpu driver"),
        ("6.16.13", "amdgpu driver"),
    ],
)
def test_other_numberings_are_named(name, message):
    with pytest.raises(BadInput, match=message):
        release(name)


def test_a_tarballs_system_libraries_are_on_the_hosts_path(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/mine")
    (tmp_path / "lib/rocm_sysdeps/lib").mkdir(parents=True)
    own = releases.Release(name="10.0", channel="installed", version="10.0", prefix=str(tmp_path))
    for source in (release("10.0"), own):
        rocm = Rocm(source, ["gfx1151"], Settings({"engine": ["host"]}))
        folders = str(rocm.env["LD_LIBRARY_PATH"]).split(":")
        own = "lib", "lib/rocm_sysdeps/lib", "lib/llvm/lib"
        assert folders == [*(f"{rocm.path}/{folder}" for folder in own), "/mine"]
