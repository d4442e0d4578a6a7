"""On the host, a trial of a bundle must not get by with the installed ROCm."""

import shutil

from tests.helpers.bundle_samples import build, fat
from tests.support import Cli, stand_in_rocm, write

PORT = """
    from pathlib import Path
    from rocmports.api import Offer, Port, Suite, bundle, run_program

    def tried(job):
        here = Path(__file__).parent
        plugins = (here / "rocm/lib/libextra.so",) if job.suite == "whole" else ()
        contents = bundle.Contents(programs=(here / "app",), plugins=plugins)
        packed = bundle.pack(job, contents, stem=job.suite)
        unpacked = bundle.unpack(job, packed)
        run = run_program(job, unpacked.outputs[0] / "bin/app", needs=[unpacked])
        yield bundle.trial(job, packed, run)

    suites = {"whole": Suite(tried), "lacking": Suite(tried)}
    PORT = Port(id="app", suites=suites, offer=lambda release: Offer(prebuilt="app"))
"""
MAIN = """
    #include <dlfcn.h>
    int main(void) { return !dlopen("libextra.so", RTLD_NOW) && !dlopen("INSTALLED", RTLD_NOW); }
"""


def test_a_library_that_only_the_installed_rocm_has_fails_the_trial(tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    cli = Cli(tmp_path, ROCMPORTS_CACHE_DIR=tmp_path / "cache", ROCMPORTS_ROCM_PATH=rocm)
    extra = build(rocm / "lib/libextra.so")
    build(tmp_path / "app", MAIN.replace("INSTALLED", str(extra)), sections=fat("gfx942"))
    write(tmp_path / "port.py", PORT)
    write(tmp_path / "rocm-ports.yaml", "ports: [port.py]")
    cell = cli.cells("app.test", "--suite=lacking", status=1)["lacking"]
    assert f"the bundle used {extra}" in cell["reason"] and not (tmp_path / "dist").exists()

    (made,) = cli.json("app.test", "--suite=whole")["archives"]
    shutil.rmtree(tmp_path / "dist")
    assert cli.json("app.test", "--suite=whole")["archives"] == [made]
    assert {s["outcome"] for s in cli.record()["steps"] if s["name"].endswith("/pack")} == {
        "reused"
    }
    assert len(list(tmp_path.glob("dist/whole-*"))) == 4


def test_a_trial_that_misses_one_of_rocms_libraries_says_where_to_add_it(tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    cli = Cli(tmp_path, ROCMPORTS_CACHE_DIR=tmp_path / "cache", ROCMPORTS_ROCM_PATH=rocm)
    main = """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) { return !dlopen("librocfft.so.0", RTLD_NOW) && puts(dlerror()); }
    """
    build(tmp_path / "app", main, sections=fat("gfx942"))
    write(tmp_path / "port.py", PORT)
    write(tmp_path / "rocm-ports.yaml", "ports: [port.py]")
    reason = cli.cells("app.test", "--suite=lacking", status=1)["lacking"]["reason"]
    assert "It opens librocfft.so.0 by name; add that to the bundle's `plugins`." in reason
