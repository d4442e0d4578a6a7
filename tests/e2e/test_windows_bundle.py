"""A DLL with real GPU code is audited, thinned and zipped, and its program loads under Wine.

The HIP runtime is a stand-in, which prints what it is given. No kernel runs.
"""

import os
import shutil
import subprocess

import pefile
import pytest

from tests.support import WORKSPACES, Cli, write

pytestmark = pytest.mark.extended

TARGETS = "gfx1100", "gfx1151"
ID = "hipv4-amdgcn-amd-amdhsa--"


def in_image(cli, script):
    place = f"--mount={cli.cwd}:/project", "--workdir=/project"
    return cli("whisper.exec", "--rocm", "6.4-debian", *place, "--", "sh", "-ec", script).stdout


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Runs a program. Its prefix is made in the background, while the DLL is compiled."""
    prefix = tmp_path_factory.mktemp("wine")
    env = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    env = {**os.environ, **env, "DISPLAY": ""}
    boot = subprocess.Popen(["wineboot"], env=env, stderr=subprocess.DEVNULL)

    def run(program):
        assert boot.wait() == 0
        with (prefix / "output").open("w+") as output:  # Wine's services would hold a pipe open.
            streams = {"stdout": output, "stderr": subprocess.DEVNULL}
            status = subprocess.run(["wine", program], env=env, cwd=prefix, **streams).returncode
            output.seek(0)
            return status, output.read().splitlines()

    run.system32 = prefix / "drive_c/windows/system32"
    yield run
    subprocess.run(["wineserver", "-k"], env=env)
    boot.wait()
    shutil.rmtree(prefix, ignore_errors=True)


@pytest.fixture(scope="module")
def made(wine, tmp_path_factory):
    """The command, in a folder with the build, and each target's zip unpacked by Info-ZIP."""
    folder = tmp_path_factory.mktemp("windows")
    cli = Cli(shutil.copytree(WORKSPACES / "windows-dll", folder / "project"))
    in_image(cli, "sh build.sh")
    write(cli.cwd / "rocm/.info/version", "7.10.0\n")
    cli("bundle.make", "build/app.exe", "--rocm-path", "rocm", "--gfx", ",".join(TARGETS))
    for gfx in TARGETS:
        subprocess.run(["unzip", "-q", f"dist/{name(gfx)}.zip"], cwd=cli.cwd, check=True)
    return cli


def name(gfx):
    return f"app-rocm-7.10.0-{gfx}-windows-x86_64"


def test_the_audit_reads_the_dll_and_each_zip(made):
    (dll,) = made.json("bundle.audit", "build/Kernels.dll", "--gfx=gfx1100,gfx1151")["files"]
    assert dll["targets"] == [*TARGETS] and dll["compressed"]
    zips = [f"dist/{name(gfx)}.zip" for gfx in TARGETS]
    report = made.json("bundle.audit", *zips, "--kernel=scale", "--kernel=shift")
    assert [file["targets"] for file in report["files"]] == [["gfx1100"], ["gfx1151"]]
    assert not report["warnings"]


def test_clang_s_own_unbundler_finds_the_same_code_and_no_other(made):
    for label, folder in (("whole", "build"), ("thin", f"{name('gfx1151')}/bin")):
        dll = pefile.PE(made.cwd / folder / "Kernels.dll")
        assert dll.verify_checksum()
        (section,) = (each for each in dll.sections if each.Name == b".hip_fat")
        plain, magic, rest = section.get_data().partition(b"CCOB")
        (made.cwd / f"{label}-plain").write_bytes(plain)
        stated_size = int.from_bytes(rest[4:8], "little")  # The tool takes no padding.
        (made.cwd / f"{label}-compressed").write_bytes((magic + rest)[:stated_size])
    script = f"""bundler=$(realpath objects/clang-offload-bundler)
    for file in whole-* thin-*; do
        $bundler --type=o --input=$file --list >$file.list
        $bundler --type=o --input=$file --unbundle --targets={ID}gfx1151 --output=$file.co
    done"""
    in_image(made, script)
    for kind in ("plain", "compressed"):
        whole, thin = (made.cwd / f"{label}-{kind}.co" for label in ("whole", "thin"))
        assert thin.read_bytes() == whole.read_bytes() and thin.read_bytes()[:4] == b"\x7fELF"
        assert "gfx1100" in whole.with_suffix(".list").read_text()
        assert "gfx1100" not in thin.with_suffix(".list").read_text()


@pytest.mark.parametrize("gfx", TARGETS)
def test_the_program_loads_from_the_unpacked_zip(made, wine, gfx):
    status, (runtime, *lines) = wine(made.cwd / name(gfx) / "bin/app.exe")
    assert status == 0 and runtime.endswith(f"\\{name(gfx)}\\bin\\amdhip64_7.dll")
    assert sorted(lines) == [
        *(f"code: {ID}{gfx}", "compressed: CCOB", "launch: _Z5scalePi", "launch: _Z5shiftPi")
    ]


def test_a_forgotten_runtime_silently_comes_from_system32_and_fails_the_audit(made, wine):
    folder = shutil.copytree(made.cwd / name("gfx1100"), made.cwd / "forgetful")
    shutil.move(folder / "bin/amdhip64_7.dll", made.cwd)
    assert wine(folder / "bin/app.exe") == (53, [])
    shutil.move(made.cwd / "amdhip64_7.dll", wine.system32)
    status, lines = wine(folder / "bin/app.exe")
    assert status == 0 and "system32" in lines[0].lower()
    assert "silently load the driver's copy" in made("bundle.audit", folder, status=1).stdout
