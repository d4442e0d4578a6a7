"""What is read from a PyTorch wheel, and which wheels are refused."""

import re
from types import SimpleNamespace

import pytest

from frameworks.caffe2 import wheel
from rocmports.api import BadInput, Infra, Unsupported, Verdict
from rocmports.rocm import releases
from tests.helpers.caffe2 import make_wheel, version_file
from tests.support import write

COMMIT = "39497456" + "0" * 32
# Names as on AMD's pages, each with the row that must take it.
WHEELS = {
    "torch-2.7.1+rocm6.4.4.git1781ec08-cp312-cp312-linux_x86_64.whl": "6.4",
    "torch-2.8.0+rocm7.0.2.lw.git2cd73af9-cp312-cp312-linux_x86_64.whl": "7.0",
    "torch-2.9.1.dev20251204+rocm7.0.2.lw.git351ff442-cp312-cp312-linux_x86_64.whl": "",
    "torch-2.9.1+rocm7.2.4.lw.git39497456-cp312-cp312-linux_x86_64.whl": "7.2",
    "torch-2.9.1+rocm7.2.4.lw.git39497456-cp313-cp313-linux_x86_64.whl": "",
    "torch-2.11.0+rocm7.14.0-cp312-cp312-linux_x86_64.whl": "",
    "torch-2.11.0+rocm7.14.1-cp312-cp312-linux_x86_64.whl": "7.14",
    "torch-2.11.0+rocm10.0.0-cp312-cp312-linux_x86_64.whl": "10.0",
    "torch-2.13.0+rocm10.1.0-cp312-cp312-win_amd64.whl": "",
    "torch-2.13.0+rocm10.2.0-cp312-cp312-linux_x86_64.whl": "10.2-pip",
}


@pytest.mark.parametrize("row", [row for row in WHEELS.values() if row])
def test_each_release_takes_its_own_wheel(row):
    job = SimpleNamespace(
        settings={wheel.WHEEL: None, wheel.PYTHON: None},
        release=releases.table({})[row],
        rocm=SimpleNamespace(package_index="https://example.org/"),
        download=lambda url, link: SimpleNamespace(path=url, link=link),
    )
    (download,) = wheel.find(job).needs
    assert [WHEELS[name] for name in WHEELS if re.fullmatch(download.link, name)] == [row]


def made(folder, version, metadata=(), **facts):
    path = folder / f"torch-{version}-cp312-cp312-linux_x86_64.whl"
    return make_wheel(path, metadata, version_file(**facts))


@pytest.mark.parametrize(
    ("version", "facts", "rocm", "refusal"),
    [
        ("2.9.1+rocm7.2.0.lw.git7e1940d4", {"hip": "7.2.26015"}, "7.2.4", ""),
        ("2.9.1+rocm7.1.1.lw.git351ff442", {"hip": "7.1.52802"}, "7.2.4", "for ROCm 7.1.1"),
        ("2.11.0+rocm7.14.0", {"hip": "7.14.60850"}, "7.14.1", "for ROCm 7.14.0"),
        ("2.11.0+rocm7.1", {"hip": "7.1.52802"}, "7.14.1", "for ROCm 7.1,"),
        ("2.11.0+rocm7.2", {"hip": "7.2.26015"}, "7.2.4", ""),
        ("2.13.0a0+mine", {"hip": "7.17.0", "rocm": "10.2.0"}, "10.2.0", ""),
        ("2.7.1", {"hip": "6.4.43482-0f2d60242"}, "7.2.4", "for ROCm 6.4"),
        ("2.9.1", {"cuda": "12.8"}, "7.2.4", "built for CUDA"),
        ("2.9.1+cpu", {}, "7.2.4", ""),  # It fails later, for want of GPU evidence.
    ],
)
def test_a_wheel_must_be_for_the_release(tmp_path, version, facts, rocm, refusal):
    path, folder = made(tmp_path, version, **facts), tmp_path / "staged"
    runtime = SimpleNamespace(verdict=lambda step: Verdict(rocm_version=rocm))
    if refusal:
        with pytest.raises(BadInput, match=refusal):
            wheel._stage(path, folder, None, False, runtime)
    else:
        assert wheel._stage(path, folder, None, False, runtime).notes["wheel"] == path.name
    assert (folder / path.name).exists() != bool(refusal)


def test_a_wheel_with_its_own_rocm_is_no_test_of_the_users(tmp_path):
    runtime = SimpleNamespace(verdict=lambda step: Verdict(rocm_version="7.2.0"))
    light, whole = (made(tmp_path, f"2.9.1+rocm7.2.0{kind}.git7e19") for kind in (".lw", ""))
    assert "rocm" not in wheel._stage(light, tmp_path / "a", None, True, runtime).notes
    assert wheel._stage(whole, tmp_path / "b", None, False, runtime).notes["rocm"] == "the wheel's"
    with pytest.raises(Unsupported, match="would not test yours"):
        wheel._stage(whole, tmp_path / "c", None, True, runtime)


@pytest.mark.parametrize(
    ("version", "commit", "ref"),
    [
        ("2.9.1+rocm7.2.4.lw.git39497456", COMMIT, COMMIT),
        ("2.9.1+rocm7.14.1", COMMIT, "release/2.9"),
        ("2.9.1+gitUnknown", "Unknown", "release/2.9"),
    ],
)
def test_the_ref_of_the_tests(tmp_path, version, commit, ref):
    downloaded = tmp_path / "page"
    downloaded.hardlink_to(made(tmp_path, version, commit=commit))
    assert wheel._ref_of_tests(downloaded, "2.9", None).digest == ref


def test_a_target_without_a_package_of_kernels(tmp_path):
    path = made(tmp_path, "2.13.0", [f"Provides-Extra: device-{x}" for x in ("gfx942", "all")])
    wheel._check_target(path, "gfx942", None)
    with pytest.raises(Infra, match=r"no kernels for gfx90a\. Use one of gfx942\."):
        wheel._check_target(path, "gfx90a", None)


def test_what_is_no_wheel_of_pytorch(tmp_path):
    empty = make_wheel(tmp_path / "torch-1.0-py3-none-any.whl")
    for path in (empty, write(tmp_path / "cut.whl", "PK"), tmp_path):
        with pytest.raises(BadInput, match="not a whole wheel of PyTorch"):
            wheel._ref_of_tests(path, "1.0", None)
