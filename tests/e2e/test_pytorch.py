"""PyTorch as a requirement. One loopback server stands for PyPI and AMD, with tiny wheels."""

import io
import tarfile
from functools import partial

import pytest

from tests.helpers.wheels import BACKEND, offer, only_from, project
from tests.support import stand_in_rocm, write

FOLDER = "/radeon/rocm/manylinux/rocm-rel-7.2.4/"
PORT = """
    ports:
      - id: app
        source: .
        build: {pip: ["{source}"], %s}
        suites:
          show: {run: [python, -m, pip, list, --format=freeze, --disable-pip-version-check]}
"""


@pytest.fixture
def cli(toy, server):
    """PyPI has a higher version of each package than AMD."""
    offer(server, "pytest", 8)
    for name in ("torch", "torchvision", "torchaudio", "triton"):
        offer(server, name, 99)
    hosts = {"repo.radeon.com": "radeon", "repo.amd.com": "amd", "example.org": "own"}
    mirrors = [f"--mirror={host}={server.url}/{path}" for host, path in hosts.items()]
    toy.env |= only_from(server)
    toy.show = lambda *flags, status=0: toy.cells(
        "app.test", "--suite=show", "--env=PIP_RETRIES=0", *mirrors, *flags, status=status
    )["show"]
    yield toy
    assert not [path for path, _ in server.requests if "-99" in path]


def installed(cli, cell):
    lines = (cli.record()["folder"] / cell["log"]).read_text().splitlines()
    return dict(line.split("==") for line in lines if "==" in line)


def offer_source(server, name):
    """Offer a package that pip must build, with torch."""
    data = io.BytesIO()
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["torch"]\nbuild-backend = "backend"\n'
        'backend-path = ["."]',
        "backend.py": "if True:" + BACKEND.replace("app", name),
        "build.py": "import torch; assert 'rocm7.2' in torch.__version__",
    }
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for file, text in files.items():
            member = tarfile.TarInfo(f"{name}-1/{file}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    server.files[f"/{name}-1.tar.gz"] = data.getvalue()
    server.files[f"/simple/{name}/"] = f'<!DOCTYPE html><a href="/{name}-1.tar.gz">a</a>'.encode()


def test_whoever_asks_for_pytorch_gets_the_build_for_the_release(cli, server):
    amds = partial(offer, server, page=FOLDER, alone=False)
    amds("torch", "2.9.1+rocm7.2.4.lw.git1", metadata=["Requires-Dist: triton"])
    amds("triton", "3.5.1+rocm7.2.4.git2")
    amds("torchvision", "0.24.0+rocm7.2.4.git3", metadata=["Requires-Dist: torch==2.9.1"])
    amds("torchaudio", "2.9.0+rocm7.2.4.git4")
    offer(server, "middle", 1, page="/own/simple/middle/", metadata=["Requires-Dist: torchvision"])
    for version in ("99+cu128", "99+rocm7.2.1", "99+rocm6.4"):
        offer(server, "torch", version, page="/own/simple/torch/", alone=False)
    offer_source(server, "compiled")
    build = """
        import torch
        assert "rocm" in torch.__version__
        requires = ["middle", "compiled; extra == 'test'"]
    """
    project(cli.cwd, build, build_requires=["torch>=2"])
    (cli.cwd / "my requirements.txt").write_bytes(b"\xef\xbb\xbftorchaudio\r\n-e .[test]\r\n")
    keys = "requires: [-r my requirements.txt], indexes: [https://example.org/simple]"
    write(cli.cwd / "rocm-ports.yaml", PORT % keys)

    found = installed(cli, cli.show())
    wanted = {
        "torch": "2.9.1+rocm7.2.4.lw.git1",
        "triton": "3.5.1+rocm7.2.4.git2",
        "torchvision": "0.24.0+rocm7.2.4.git3",
        "torchaudio": "2.9.0+rocm7.2.4.git4",
        "compiled": "1",
    }
    assert found.items() >= wanted.items()
    server.requests.clear()
    assert installed(cli, cli.show("--offline")) == found and not server.requests


def test_a_build_that_the_release_lacks_is_unsupported_and_an_outage_is_not(cli, server):
    project(cli.cwd, build_requires=["torch>=2.10"])
    write(cli.cwd / "rocm-ports.yaml", PORT % "")
    cell = cli.show(status=None)
    assert cell["outcome"] == "unsupported" and "has no build of torch>=2.10 for" in cell["reason"]
    offer(server, "torch", "2.9.1+rocm7.2.4", page=FOLDER)
    cell = cli.show(status=None)
    assert cell["outcome"] == "unsupported" and "(only 2.9.1+rocm7.2.4)" in cell["reason"]
    server.faults[FOLDER] = [503]
    assert "Check the network" in cli.show(status=3)["reason"]


def test_an_index_of_many_releases_gives_this_one_with_its_targets_kernels(cli, server, tmp_path):
    def amds(name, version, *metadata):
        page = f"/amd/rocm/whl-multi-arch/{name}/"
        offer(server, name, version, page=page, metadata=metadata, alone=False)

    extras = [
        line
        for gfx in ("gfx942", "gfx1100")
        for line in (
            f"Provides-Extra: device-{gfx}",
            f"Requires-Dist: amd-torch-device-{gfx}; extra == 'device-{gfx}'",
        )
    ]
    amds("torch", "2.12.0+rocm7.14.1", "Requires-Dist: rocm", *extras)
    for other in ("7.14.0", "7.14.10", "7.14.1a20260801"):
        amds("torch", f"99+rocm{other}")
    amds("amd-torch-device-gfx942", "2.12.0+rocm7.14.1")
    amds("rocm", "7.14.1")
    amds("rocm", "99")
    project(cli.cwd, "requires = ['torch']")
    write(cli.cwd / "rocm-ports.yaml", PORT % "")
    cli.env["ROCMPORTS_ROCM_PATH"] = stand_in_rocm(tmp_path / "newer", "7.14.1")
    found = installed(cli, cli.show("--rocm=7.14", "--gfx=gfx942"))
    assert found["torch"] == found["amd-torch-device-gfx942"] == "2.12.0+rocm7.14.1"
    assert found["rocm"] == "7.14.1"


def test_debians_rocm_gets_the_build_that_pytorch_makes_for_its_series(warm_cli, server):
    offer(server, "pytest", 8)
    offer(server, "torch", 99)
    offer_source(server, "compiled")
    needs = ["Requires-Dist: triton-rocm==3.6.0"]
    offer(server, "torch", "2.11.0+rocm7.2", page="/whl/rocm7.2/torch/", metadata=needs)
    offer(server, "triton-rocm", "3.6.0", page="/whl/rocm7.2/triton-rocm/")
    project(warm_cli.cwd)
    write(warm_cli.cwd / "rocm-ports.yaml", PORT % "requires: [torch, compiled]")
    flags = (
        f"--mirror=download.pytorch.org={server.url}",
        f"--env=PIP_INDEX_URL={server.url}/simple",
    )
    cell = warm_cli.cells("app.test", "--suite=show", "--rocm=7.2-debian", *flags)["show"]
    found = installed(warm_cli, cell)
    assert (found["torch"], found["triton-rocm"]) == ("2.11.0+rocm7.2", "3.6.0")

    def reason(requirement):
        write(warm_cli.cwd / "rocm-ports.yaml", PORT % f"requires: ['{requirement}']")
        argv = "app.test", "--suite=show", "--rocm=7.2-debian", *flags
        return warm_cli.cells(*argv, status=1)["show"]["reason"]

    assert "has it as `triton-rocm`" in reason("triton")
    refused = reason(f"{server.url}/absent-1-py3-none-any.whl")
    assert refused.count("404") == 1 and "cannot meet the requirements" in refused
    assert not [path for path, _ in server.requests if "-99" in path]
