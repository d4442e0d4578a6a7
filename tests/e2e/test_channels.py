"""The Dockerfiles of AMD's channels, against loopback mirrors in AMD's layouts.

The mirrors hold Debian's ROCm 7.2, moved under /opt/rocm and numbered as AMD's releases are.
"""

import json
import shutil
import socket
import subprocess
import tarfile

import pytest

from tests.helpers import rocm_wheels
from tests.helpers.apt_archive import package, publish, signer
from tests.support import WORKSPACES, Cli, Server, outcomes, stand_in_rocm, write

pytestmark = pytest.mark.extended

TARBALLS = "/rocm/core/tarball/"
TARBALL = f"{TARBALLS}therock-dist-linux-gfx110X-all-10.0.0.tar.gz"
SETTINGS = """
    ports: [toy.py]
    gfx: gfx1100
    releases:  # As the shipped rows, but over an image that can be had without a registry.
      "7.2": {channel: amd-apt, version: 7.2.0, base: "debian:forky"}
      "10.0": {channel: therock, version: 10.0.0, base: "debian:forky"}
      10.2-pip: {channel: pip, version: 10.2.0, base: "debian:forky"}
"""
RELOCATE = r"""
    cd /tree; llvm=$(dirname "$(hipconfig -l)")
    mkdir -p bin lib include llvm/bin llvm/lib
    for tool in clang clang++ lld ld.lld clang-offload-bundler llvm-objcopy; do
      cp -a $llvm/bin/$tool llvm/bin
    done
    cp -a $llvm/lib/clang llvm/lib
    find llvm/lib/clang/*/lib -type f ! -name '*builtins-x86_64*' -delete
    cp -rL /usr/include/hip include
    mkdir -p share/hip amdgcn lib/llvm; ln -s ../../amdgcn ../../llvm/bin lib/llvm
    cp /usr/share/hip/version share/hip
    cp -rL llvm/lib/clang/*/amdgcn/bitcode amdgcn
    cp -L "$(command -v hipcc)" bin/hipcc.bin
    ldd llvm/bin/* bin/* /usr/lib/*/libamdhip64.so | awk '$3 ~ /^\// {print $3}' | sort -u |
      grep -Ev '/lib(c|m|stdc\+\+|gcc_s)\.so' | xargs cp -Lnt lib 2>/dev/null || true
    cp -a /usr/lib/*/libamdhip64.so* lib
    printf '#!/bin/sh\nHIP_CLANG_PATH=$ROCM_PATH/llvm/bin exec "$0.bin" "$@"\n' >bin/hipcc
    chmod +x bin/hipcc
    mkdir -p lib/rocm_sysdeps/lib; z=librocm_sysdeps_z.so.1
    g++ -shared -xc /dev/null -Wl,-soname,$z -o lib/rocm_sysdeps/lib/$z
    z=libamd_comgr.so.3; g++ -shared -xc /dev/null -Wl,-soname,$z -o lib/$z
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rocm")
    flags = "--rocm=7.2-debian", f"--mount={folder}:/tree", "--source=."
    Cli(tmp_path_factory.mktemp("work"))("whisper.exec", *flags, "--", "sh", "-ec", RELOCATE)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def mirror():
    """One address for all tests, so that they share the engine's cache of layers."""
    with Server() as server:
        server.images = set()
        yield server
    subprocess.run(["docker", "image", "rm", *server.images], capture_output=True)


@pytest.fixture
def toy(cli, mirror):
    shutil.copy(WORKSPACES / "toy.py", cli.cwd)
    hosts = "repo.radeon.com", "stable.repo.amd.com"
    write(
        cli.cwd / "rocm-ports.yaml",
        SETTINGS + f"    mirror: {[f'{h}={mirror.url}' for h in hosts]}",
    )
    steps = cli.json("toy.image", "--rocm=7.2,10.0,10.2-pip", "--dry-run")["steps"]
    mirror.images |= {step["tag"] for step in steps if "/rocm-" in step.get("tag", "")}
    return cli


def compiles_a_kernel(toy, release, version):
    """The umask is strict, so that apt, which reads keys as another user, could be shut out."""
    cells = toy.cells("toy.test", "--rocm", release, umask=0o027)
    assert outcomes(cells) == {"cpu": "passed", "gpu": "not-run"}
    assert cells["cpu"]["rocm_version"] == version
    (probe,) = toy.cwd.parent.glob("cache/builds/probe-*/probe")
    assert toy.json("bundle.audit", probe)["files"][0]["targets"] == ["gfx1100"]


def reason(toy, release, *flags):
    return toy.cells("toy.image", "--rocm", release, *flags, status=3)["image"]["reason"]


def publish_tarball(mirror, folder, path):
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        tar.add(folder, ".")
    mirror.files[TARBALL] = path.read_bytes()
    listed = [{"name": TARBALL.removeprefix(TARBALLS), "mtime": 1}]
    mirror.files[TARBALLS] = f"<script>const files = {json.dumps(listed)};</script>".encode()


def test_therock(toy, mirror, tree, tmp_path):
    write(tree / ".info/version", "10.0.0\n")
    publish_tarball(mirror, tree, tmp_path / "rocm.tar.gz")
    assert toy.json("rocm.resolve", "--rocm", "latest")["url"] == mirror.url + TARBALL
    mirror.faults[TARBALL] = ["cut"]
    compiles_a_kernel(toy, "10.0", "10.0.0")
    known = toy("toy.exec", "--rocm=10.0", "--", "/sbin/ldconfig", "--print-cache").stdout
    assert "/opt/rocm/lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1" in known


def test_pip(toy, mirror, tree):
    write(tree / ".info/version", "10.2.0\n")
    (tree / "bin/hipcc").rename(hidden := tree.with_name("hipcc"))  # clang alone must do.
    rocm_wheels.publish(mirror, tree, "10.2.0", ["gfx1100"])
    hidden.rename(tree / "bin/hipcc")
    compiles_a_kernel(toy, "10.2-pip", "10.2.0")
    (probe,) = toy.cwd.parent.glob("cache/builds/probe-*/probe")
    shutil.copy(probe, toy.cwd)
    (made,) = toy.json("bundle.make", "probe", "--rocm=10.2-pip", "--gfx=gfx1100")["archives"]
    with tarfile.open(made["path"]) as bundle:
        assert any("libamdhip64" in item.name and item.isfile() for item in bundle)


def test_therock_refuses_a_cut_a_wrong_and_a_changed_tarball(toy, mirror, tmp_path):
    publish_tarball(mirror, stand_in_rocm(tmp_path / "old", "7.14.1"), tmp_path / "rocm.tar.gz")
    mirror.faults[TARBALL] = ["cut"] * 5
    assert "cut off" in reason(toy, "10.0")
    assert "holds ROCm 7.14.1, not 10.0.0" in reason(toy, "10.0")
    publish_tarball(mirror, stand_in_rocm(tmp_path / "new", "10.0.0"), tmp_path / "rocm.tar.gz")
    assert "has changed" in reason(toy, "10.0", "--cache-dir", tmp_path / "another machine")


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    with signer(tmp_path_factory.mktemp("g")) as gpg:
        yield gpg


def publish_repository(mirror, gpg, folder, key="right"):
    """rocm-dev holds `folder`. The other packages are empty."""

    def fill(root):
        shutil.copytree(folder, root / "opt/rocm-7.2.0", symlinks=True)
        (root / "opt/rocm").symlink_to("/opt/rocm-7.2.0")

    packages = [package(name, "7.2.0") for name in ("hipblas-dev", "rocblas-dev", "rocm-cmake")]
    packages.append(package("rocm-dev", "7.2.0", fill))
    header = "Origin: repo.radeon.com\nCodename: forky\n"
    publish(mirror, gpg, "/rocm/apt/7.2", "forky", packages, header)
    mirror.files["/rocm/rocm.gpg.key"] = gpg("--armor", "--export", f"{key}@example.org")


def test_amd_apt(toy, mirror, gpg, tree):
    write(tree / ".info/version", "7.2.0-43\n")
    publish_repository(mirror, gpg, tree)
    compiles_a_kernel(toy, "7.2", "7.2.0")
    shown = toy(
        "toy.exec", "--", "cat", "/opt/rocm/bin/target.lst", "/etc/apt/sources.list.d/rocm.list"
    )
    assert shown.stdout.splitlines() == [
        "gfx1100",
        "deb [arch=amd64 signed-by=/etc/apt/keyrings/rocm.asc] "
        "https://repo.radeon.com/rocm/apt/7.2 forky main",
    ]


def test_amd_apt_refuses_a_wrong_key(toy, mirror, gpg, tmp_path):
    publish_repository(mirror, gpg, stand_in_rocm(tmp_path / "rocm"), "wrong")
    assert "not signed by the expected key" in reason(toy, "7.2")


def test_silence_of_amd_names_the_debian_row_and_switches_nothing(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mirror = f"--mirror=repo.radeon.com=http://127.0.0.1:{closed.getsockname()[1]}"
        message = cli("whisper.image", "--rocm=7.2", mirror, status=3).stderr
    assert "--rocm 7.2-debian needs none of AMD's servers" in " ".join(message.split())
    assert not (cli.cwd / "runs").exists()
