"""bundle.audit on wheels and on several files, and the step with which a port audits its wheels."""

import json
import zipfile
from pathlib import Path

from tests.helpers.bundle_samples import build, fat
from tests.support import Cli, write

PORT = """
    from pathlib import Path

    from rocmports.api import Offer, Port, Suite, bundle

    def audit(job):
        yield bundle.audit_archive(job, Path(__file__).with_name("wheels"))

    PORT = Port(id="own", offer=lambda _: Offer(prebuilt="wheels"), suites={"audit": Suite(audit)})
"""
GOOD, OLD_TAG = "a-1-py3-none-linux_x86_64.whl", "b-1-py3-none-manylinux2014_x86_64.whl"


def wheels(folder):
    """Write two wheels for gfx1100 that need glibc 2.25."""
    source = "#include <sys/random.h>\nlong f(void) { return getrandom(0, 0, 0); }"
    library = build(folder / "liba.so", source, sections=fat("gfx1100"))
    for name in (GOOD, OLD_TAG):
        with zipfile.ZipFile(folder / name, "w") as out:
            out.write(library, "pkg/liba.so")


def test_a_port_audits_each_wheel_of_a_folder(top, tmp_path):
    write(tmp_path / "rocm-ports.yaml", "ports: [own.py]")
    write(tmp_path / "own.py", PORT)
    (tmp_path / "wheels").mkdir()
    cli = Cli(tmp_path, ROCMPORTS_CACHE_DIR=tmp_path / "cache")
    words = "own.test", "--rocm-path", top / "rocm", "--gfx=gfx1100,gfx90a"
    assert "holds no wheel" in cli.json(*words, status=1)["cells"][0]["reason"]

    wheels(tmp_path / "wheels")
    write(tmp_path / "wheels/cut.whl", "PK")
    cells = cli.json(*words, status=1)["cells"]
    failed = {
        cell["id"].split("/")[2]: {c["name"] for c in cell["cases"] if c["outcome"] == "failed"}
        for cell in cells
    }
    anywhere = {f"{OLD_TAG}: glibc", "cut.whl: files"}
    assert failed == {
        "gfx1100": anywhere,
        "gfx90a": {*anywhere, f"{GOOD}: gpu-code", f"{OLD_TAG}: gpu-code"},
    }
    assert f"{GOOD}: libraries" in [case["name"] for case in cells[0]["cases"]]


def test_several_files_each_get_a_verdict(tmp_path):
    wheels(tmp_path)
    write(tmp_path / "cut.whl", "PK")
    cli = Cli(tmp_path)
    found = cli.json("bundle.audit", GOOD, "--gfx", "gfx1100", OLD_TAG, "cut.whl", status=1)
    verdicts = {Path(each["path"]).name: each["ok"] for each in found["audits"]}
    assert verdicts == {GOOD: True, OLD_TAG: False, "cut.whl": False}
    said = cli("bundle.audit", "--gfx=gfx1100", GOOD, OLD_TAG, status=1).stdout
    assert said.endswith(f"1 of 2 failed: {OLD_TAG}.\n")


def test_an_archive_for_xnack_turns_it_on_and_its_manifest_names_the_processor(cli, top):
    source = "int main(void) {} void f(float *a, int n) { while (n--) a[n] *= 3; }"
    flags = ["-O3", "-march=skylake-avx512", "-mprefer-vector-width=512"]
    app = build(cli.cwd / "app", source, sections=fat("gfx90a:xnack+"), flags=flags)
    cli("bundle.audit", app, "--gfx=gfx90a:xnack-", status=1)
    assert cli.json("bundle.audit", app, "--gfx=gfx90a:xnack+")["gfx"] == ["gfx90a"]

    make = "bundle.make", app, "--rocm-path", top / "rocm"
    assert "with xnack off" in cli(*make, "--gfx=gfx90a", status=1).text
    assert "a CPU with AVX-512" in cli(*make, "--gfx=gfx90a:xnack+").text
    (manifest,) = cli.cwd.glob("dist/*.manifest.json")
    assert json.loads(manifest.read_text())["processor"] == "AVX-512"
    cli("bundle.audit", *cli.cwd.glob("dist/*.tar.gz"))
