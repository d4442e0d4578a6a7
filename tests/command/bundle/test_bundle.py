"""bundle.make, bundle.audit and bundle.smoke, on programs that gcc builds and glibc loads."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rocmports.archive.extract import extract
from rocmports.bundle import smoke
from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents import manifest
from rocmports.plan.steps import Output
from rocmports.system.root import Root
from tests.helpers.bundle_samples import build, tensile_part
from tests.helpers.bundle_tasks import messages
from tests.support import Cli, commit, git, stand_in_gpus, write

PLAN = "--dry-run", "--json"


def cli(folder, *words):
    return Cli(folder, ROCMPORTS_CACHE_DIR=folder / "cache")(*words, status=None)


def make(top, out, *flags):
    return cli(out, "bundle.make", top / "build/app", "--rocm-path", top / "rocm", *flags)


@pytest.fixture(scope="module")
def made(top, tmp_path_factory):
    done = make(top, tmp_path_factory.mktemp("out"), "--gfx", "gfx1100,gfx90a", "--json")
    assert done.returncode == 0, done.stderr
    return {item["targets"][0]: Path(item["path"]) for item in json.loads(done.stdout)["archives"]}


@pytest.fixture(scope="module")
def bundle(made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "a b,c:d;é $HOME"
    extract(made["gfx1100"], folder)
    return next(folder.iterdir())


def launch(bundle, **env):
    done = subprocess.run(
        [bundle / "bin/app", "a 'b'"],
        env={"PATH": os.defpath, **env},
        capture_output=True,
        text=True,
    )
    return done.stdout.split("|"), done.stderr


def test_a_linux_bundle_runs_from_a_zip(top, tmp_path):
    done = make(top, tmp_path, "--gfx", "gfx1100", "--format", "zip", "--name", "b")
    assert done.returncode == 0 and "Unpack it with unzip" in done.text
    subprocess.run(["unzip", "-q", tmp_path / "dist/b.zip", "-d", tmp_path], check=True)
    assert launch(tmp_path / "b")[0][0] == "42"
    assert messages(tmp_path / "dist/b.zip") == ("", "")


def test_one_archive_per_family_holds_only_what_its_gpu_needs(made, bundle):
    assert made["gfx90a"].name == "app-rocm-6.4.4-gfx90a-linux-x86_64.tar.gz"
    carried = ("fallback/", "share/licenses/libc6/", "share/licenses/common-licenses/")
    assert {str(name) for name in Root(bundle).walk("/") if not str(name).startswith(carried)} == {
        *("bin/app", "libexec/app", "manifest.json", "sbom.cdx.json", "lib/libanswer.so.1"),
        *("lib/libamdhip64.so.6", "lib/libamd_comgr.so.3", "lib/libMIOpen.so.1"),
        *("lib/librocblas.so.4", "lib/librocblas.so.4.4.60404", "share/miopen/db/gfx110060.db"),
        *("lib/libamdhip64.so", "lib/libamd_comgr.so", "lib/libMIOpen.so", "lib/librocblas.so"),
        "lib/rocblas/library/Kernels.so-000-gfx1100-xnack+.hsaco",
        "lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat",
        *(
            f"lib/rocblas/library/{tensile_part('SS')}_{end}"
            for end in ("gfx1100.dat", "gfx1100.co", "fallback.dat", "fallback_gfx1100.hsaco")
        ),
        *("share/licenses/hip/LICENSE", "share/licenses/app/LICENSE.md"),
        "share/licenses/libanswer/LICENSE.md",
    }
    report = audit(made["gfx90a"], Demands()).as_json()
    assert (report["problems"], report["warnings"]) == ([], [])
    assert {tuple(item["targets"]) for item in report["files"]} - {()} == {
        ("gfx90a:xnack+", "gfx90a:xnack-")
    }


def test_the_manifest_and_the_sbom(made, bundle):
    described = json.loads(Path(f"{made['gfx1100']}.manifest.json").read_text())
    assert described == json.loads((bundle / "manifest.json").read_text())
    assert (described["rocm_version"], described["targets"]) == ("6.4.4", ["gfx1100"])
    assert described["glibc"].startswith("2.") and "GPU" in described["not_tested"][0]
    sbom = json.loads((bundle / "sbom.cdx.json").read_text())
    assert {"app", "librocblas", "libc6"} <= {component["name"] for component in sbom["components"]}
    assert "GNU Lesser General Public" in (bundle / "share/licenses/libc6/copyright").read_text()


def test_one_archive_serves_several_families(top, tmp_path):
    done = make(top, tmp_path, "--gfx", "gfx90a,gfx1100", "--one-archive", "--json")
    run = json.loads(done.stdout)
    (archive,) = run["archives"]
    assert Path(archive["path"]).name == "app-rocm-6.4.4-gfx90a+gfx1100-linux-x86_64.tar.gz"
    assert [cell["archives"] for cell in run["cells"]] == [[archive]] * 2
    report = audit(Path(archive["path"]), Demands()).as_json()
    assert (report["ok"], report["gfx"]) == (True, ["gfx90a", "gfx1100"])
    held = {target for item in report["files"] for target in item["targets"]}
    assert held == {"gfx90a:xnack+", "gfx90a:xnack-", "gfx1100"}
    for number, version in enumerate([90010, 110001, 110000]):
        node = tmp_path / f"class/kfd/kfd/topology/nodes/{number}"
        write(node / "properties", f"gfx_target_version {version}\n")
    extract(Path(archive["path"]), tmp_path / "x")
    assert launch(next(tmp_path.glob("x/*")), ROCMPORTS_SYSFS=str(tmp_path))[0][1] == "0,2"


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        (["--gfx=gfx1100,gfx90a", "--name=mine"], "mine.tar.gz"),
        (["--gfx=908,90a,942,1030,1100", "--name=a-{family}"], "a-multiarch.tar.gz"),
        # This release does not serve gfx950, so the name must not promise it.
        (["--gfx=gfx110X,gfx950,gfx90a", "--name={family}"], "gfx110X+gfx90a.tar.gz"),
    ],
)
def test_the_name_of_one_archive(tmp_path, flags, name):
    done = cli(tmp_path, "bundle.make", "app", "--rocm=6.4", "--one-archive", *flags, *PLAN)
    (step,) = (step for step in json.loads(done.stdout)["steps"] if step["name"].endswith("/pack"))
    assert Path(step["outputs"][0]).name == name


def test_one_archive_cannot_join_the_libraries_of_two_tarballs_of_rocm(tmp_path):
    flags = "--rocm=7.10", "--gfx=gfx1100,gfx1201", "--one-archive", "--dry-run"
    assert "leave out --one-archive" in " ".join(
        cli(tmp_path, "bundle.make", "app", *flags).text.split()
    )


def test_a_port_tries_its_one_archive_on_each_target(tmp_path):
    flags = "--rocm=6.4-debian", "--gfx=gfx1100,gfx90a", "--one-archive", *PLAN
    steps = json.loads(cli(tmp_path, "whisper.bundle", *flags).stdout)["steps"]
    names = [step["name"].removeprefix("whisper/6.4-debian/") for step in steps]
    assert [name for name in names if name.endswith("/pack")] == ["gfx1100+gfx90a/pack"]
    for gfx in ("gfx1100", "gfx90a"):
        assert {f"{gfx}/transcribe with the bundle", f"{gfx}/rehearse the bundle"} <= set(names)


def test_it_runs_from_any_folder_on_its_own_libraries(bundle):
    (answer, _, word, database), said = launch(bundle, LD_DEBUG="libs")
    assert (answer, word, database) == ("42", "a 'b'", f"{bundle}/share/miopen/db")
    started = [line for line in said.splitlines() if "calling init" in line]
    assert sum(str(bundle) in line for line in started) == 4
    assert not [line for line in started if "sources" in line]


@pytest.mark.parametrize(
    ("versions", "env", "mask", "said"),
    [
        ([110000], {}, "unset", ""),
        ([100306, 110000, 90010, 110000], {}, "1,3", ""),
        ([*[90010] * 10, 110000], {}, "10", ""),
        ([100306, 110000], {"ROCR_VISIBLE_DEVICES": "0"}, "0", ""),
        ([100306, 110000], {"HIP_VISIBLE_DEVICES": "1"}, "unset", ""),
        ([110003], {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}, "unset", ""),
        ([90010], {}, "-1", "this bundle is for gfx1100, and this machine has gfx90a"),
        ([], {}, "unset", "no covered GPU"),
    ],
)
def test_the_launcher_hides_gpus_with_no_code(bundle, tmp_path, versions, env, mask, said):
    for number, version in enumerate([0, *versions]):
        (node := tmp_path / f"class/kfd/kfd/topology/nodes/{number}").mkdir(parents=True)
        (node / "properties").write_text(f"simd_count 4\ngfx_target_version {version}\n")
    words, errors = launch(bundle, ROCMPORTS_SYSFS=str(tmp_path), **env)
    assert words[1] == mask and said in errors and bool(errors) == bool(said)


def test_names_formats_and_no_thin(top, tmp_path):
    done = make(top, tmp_path, "--gfx", "1100,1101", "--name", "my app.tar.zst", "--no-thin")
    assert done.returncode == 0, done.stderr
    report = audit(tmp_path / "dist/my app-gfx1101.tar.zst", Demands())
    assert report.ok and all(
        "gfx90a:xnack+" in item.targets for item in report.binaries if item.units
    )


def test_a_target_that_a_library_lacks_fails_before_packing(top, tmp_path):
    done = make(top, tmp_path, "--gfx", "gfx942", "--json")
    [cell] = json.loads(done.stdout)["cells"]
    assert done.returncode == 1 and not (tmp_path / "dist").exists()
    assert "librocblas.so.4.4.60404 has no code for gfx942; it has gfx90a" in cell["reason"]
    assert cell["repeat"][1] == "bundle.make"


def test_a_secret_variable_stays_out_of_the_record(top, tmp_path):
    done = make(top, tmp_path, "--gfx=gfx1100", "--env", "HF_TOKEN=sesame", "--env=MY_KEY=sesame")
    assert done.returncode == 0, done.text
    stored = [path.read_text() for path in tmp_path.glob("runs/*/*.*")]
    assert stored and not any("sesame" in text for text in stored)


def test_smoke_reports_loading_apart_from_running_on_a_gpu(made, tmp_path):
    flags = "--engine", "host", "--gpu-policy", "off", "--json"
    done = cli(tmp_path, "bundle.smoke", made["gfx1100"], *flags, "--", "app", "word")
    outcomes = {cell["id"]: cell["outcome"] for cell in json.loads(done.stdout)["cells"]}
    assert done.returncode == 0 and outcomes == {
        "smoke/6.4.4/gfx1100/loads": "passed",
        "smoke/6.4.4/gfx1100/runs": "passed",
        "smoke/6.4.4/gfx1100/runs-on-gpu": "not-run",
    }


def test_smoke_checks_the_checksum_after_the_first_unpacking_too(made, tmp_path):
    archive = shutil.copy(made["gfx1100"], tmp_path)
    shutil.copy(f"{made['gfx1100']}.sha256", tmp_path)
    words = "bundle.smoke", archive, "--engine=host", "--gpu-policy=off", "--", "app", "word"
    assert cli(tmp_path, *words).returncode == 0
    write(tmp_path / f"{made['gfx1100'].name}.sha256", "0" * 64)
    done = cli(tmp_path, *words)
    assert done.returncode == 1 and "does not match" in done.text


@pytest.mark.parametrize(("top_folder", "ending"), [("b", "tar.gz"), (".", "tar"), ("b", "zip")])
def test_a_bundle_that_is_packed_again_is_still_known(bundle, tmp_path, top_folder, ending):
    copy = shutil.copytree(bundle, tmp_path / "again" / top_folder, symlinks=True)
    (copy / "a-model").write_bytes(bytes(2 << 20))
    write(copy / "assets/manifest.json", "{}")
    again = tmp_path / f"again.{ending}"
    if ending == "zip":
        shutil.make_archive(str(tmp_path / "again"), "zip", tmp_path / "again")
    else:
        subprocess.run(["tar", "caf", again, "--sort=name", "-C", "again", "."], cwd=tmp_path)
    assert manifest.of_archive(again) == manifest.read(bundle) is not None
    if ending == "tar.gz":
        flags = "--engine", "host", "--gpu-policy", "off", "--json"
        done = cli(tmp_path, "bundle.smoke", again, *flags, "--", "word")
        outcomes = {cell["id"]: cell["outcome"] for cell in json.loads(done.stdout)["cells"]}
        assert outcomes["smoke/6.4.4/gfx1100/runs"] == "passed"


def test_smoke_fails_where_a_library_is_missing_or_comes_from_outside(bundle, tmp_path):
    shutil.copytree(bundle, copy := tmp_path / "copy", symlinks=True)
    (copy / "lib/libMIOpen.so.1").unlink()
    build(copy / "lib/libextra.so", flags=["-l:libz.so.1"])
    with (tmp_path / "log").open("w") as log:
        subprocess.run(["sh", smoke.SCRIPT], cwd=copy, stdout=log, check=True)
    cases = smoke.read_loads(Output(0, tmp_path / "log", tmp_path)).cases
    failed = {case.name: case.message for case in cases if case.outcome == "failed"}
    assert set(failed) == {"libexec/app", "fallback/app", "lib/libanswer.so.1", "lib/libextra.so"}
    assert "libMIOpen.so.1 => not found" in failed["libexec/app"]


def test_audit_statuses_and_json(top, tmp_path):
    library = top / "rocm/lib/librocblas.so.4"
    done = cli(
        tmp_path, "bundle.audit", library, "--gfx", "GFX1100", "--kernel", "matmul", "--json"
    )
    assert done.returncode == 0 and json.loads(done.stdout)["files"][0]["targets"][-1] == "gfx1101"
    done = cli(tmp_path, "bundle.audit", library, "--gfx", "gfx942")
    assert done.returncode == 1 and "no kernel files for gfx942" in done.stdout
    done = cli(tmp_path, "bundle.audit", top / "rocm/.info/version")
    assert done.returncode == 2 and "is not a 64-bit ELF file" in done.stderr


def test_audit_defaults_to_the_machines_gpu(top, tmp_path):
    command = Cli(tmp_path, **stand_in_gpus(tmp_path, "gfx1201"))
    assert command.json("bundle.audit", top / "rocm", status=1)["gfx"] == ["gfx1201"]


def test_audit_finds_what_is_wrong_with_a_bundle(bundle, tmp_path):
    shutil.copytree(bundle, copy := tmp_path / "copy", symlinks=True)
    assert messages(copy) == ("", "")
    assert "is needed by libexec/app" in messages(copy, glibc=(2, 1))[0]
    (copy / "lib/libamd_comgr.so.3").unlink()
    (copy / "lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat").unlink()
    (copy / "lib/host").symlink_to("/bin/sh")
    (copy / "lib/libcut.so").write_bytes((copy / "lib/libanswer.so.1").read_bytes()[:9000])
    build(copy / "lib/libamdhip64.so.7.2.70200", soname="libamdhip64.so.7")
    problems, _ = messages(copy)
    for expected in (
        "libamd_comgr.so.3 is missing; it is needed by lib/libamdhip64.so.6",
        "no kernel files for gfx1100",
        "the link lib/host leads to /bin/sh",
        "lib/libcut.so is damaged",
        "mixed: libamdhip64.so.6 (lib/libamdhip64.so.6) and libamdhip64.so.7",
        "ROCm 7.2.0 (lib/libamdhip64.so.7.2.70200) and ROCm 6.4.4",
    ):
        assert expected in problems


def test_data_goes_into_a_folder_and_is_never_dropped_for_a_clash(top, tmp_path):
    notes = top / "LICENSE.md"
    done = make(top, tmp_path, "--gfx=gfx1100", f"--data={notes}=share/", f"--data={notes}=.")
    assert done.returncode == 0, done.text
    extract(next(tmp_path.glob("dist/*.tar.gz")), tmp_path / "x")
    assert all(any(tmp_path.glob(f"x/*/{place}LICENSE.md")) for place in ("", "share/"))
    for place, clash in (("lib", "lib"), ("bin/app/x", "bin/app"), ("manifest.json",) * 2):
        done = make(top, tmp_path, "--gfx=gfx1100", f"--data={notes}={place}")
        assert done.returncode == 1 and f"already has {clash}." in done.text


def test_make_does_not_search_the_folders_around_the_program(top, tmp_path, tmp_path_factory):
    tmp_path_factory.mktemp("unrelated")
    traced = "strace", "-f", "--trace=openat", f"--output={tmp_path}/opened", sys.executable
    task = "bundle.make", top / "build/app", "--rocm-path", top / "rocm", "--gfx=gfx1100"
    flags = "--cache-dir", tmp_path / "cache"
    subprocess.run([*traced, "-m", "rocmports", *task, *flags], cwd=tmp_path, check=True)
    opened = (tmp_path / "opened").read_text()
    assert f"{top}/build/app" in opened and "/unrelated" not in opened


def test_make_shows_where_the_size_goes_and_the_oldest_glibc(top, tmp_path):
    said = make(top, tmp_path, "--gfx=gfx1100").stdout
    assert "Unpacked, it takes" in said and "%  lib/librocblas.so.4.4.60404" in said
    assert "Needs glibc 2.28 or later.\n  It carries a C library" in said
    for name in ("summary.md", "report.html"):
        assert "needs glibc 2.28 or later" in next(tmp_path.glob(f"runs/*/{name}")).read_text()


def test_a_bundle_of_programs_and_libraries_shows_the_glibc_for_each(top, tmp_path):
    source = "#include <sys/stat.h>\nint f(struct stat *s) { return fstat(0, s); }"
    library = build(tmp_path / "libmine.so", source)
    done = make(top, tmp_path, "--gfx=gfx1100", f"--data={library}=lib/")
    assert "links its libraries needs glibc 2.33 or later." in done.stdout, done.text
    for name in ("summary.md", "report.html"):
        shown = next(tmp_path.glob(f"runs/*/{name}")).read_text()
        assert "needs glibc 2.28 or later, and 2.33 to link its libraries" in shown


def test_a_tarball_that_a_port_publishes_states_its_glibc(top, tmp_path):
    source = "#include <sys/random.h>\nvoid f(void) { getrandom(0, 0, 0); }"
    build(tmp_path / "made/lib/libmine.so", source)
    port = f"""
        from rocmports.api import Offer, Port, Suite, publish

        def pack(job):
            path = job.workspace / "mine.tar.gz"
            argv = "tar", "czf", path, "-C", "{tmp_path}/made", "lib"
            made = job.command("pack", *argv, outputs=[path], workspace=job.workspace)
            yield publish(job, made, path.name, job.settings.output / "dist" / path.name)

        suites = {{"pack": Suite(pack, stages=("bundle",))}}
        PORT = Port(id="mine", suites=suites, offer=lambda _: Offer(prebuilt="mine"))
    """
    write(tmp_path / "mine.py", port)
    write(tmp_path / "rocm-ports.yaml", "ports: [mine.py]")
    done = cli(tmp_path, "mine.bundle", "--rocm-path", top / "rocm")
    assert "mine.tar.gz\n  Needs glibc 2.25 or later." in done.stdout, done.text
    assert "needs glibc 2.25 or later" in next(tmp_path.glob("runs/*/summary.md")).read_text()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--keep-used", "--no-thin"], "Leave one out"),
        (["--keep-for", "app"], "names a command for --keep-used"),
        (["--keep-used", "--keep-for", "app 'a"], "ends inside quotes"),
        (["--", "--quick"], "Add that"),
    ],
)
def test_keep_used_refuses_flags_that_contradict_it(top, tmp_path, flags, said):
    done = make(top, tmp_path, "--gfx=gfx1100", *flags)
    assert done.returncode == 2 and said in done.stderr


def test_a_bundle_from_a_source_folder_has_its_commit_and_licence_and_no_path(top, tmp_path):
    port = f"""
        ports:
          - id: mine
            source: source
            build:
              run: [[cp, {top}/build/app, app]]
            bundle:
              programs: [app]
    """
    write(tmp_path / "rocm-ports.yaml", port)
    write(tmp_path / "source/LICENSE", "Do as you like.")
    made_from = git(commit(tmp_path / "source"), "rev-parse", "HEAD").strip()
    words = "mine.bundle", "--rocm-path", top / "rocm", "--gfx=gfx1100", "--suite=bundle", "--json"
    for modified in (False, True):
        done = cli(tmp_path, *words)
        assert done.returncode == 0, done.text
        (archive,) = json.loads(done.stdout)["archives"]
        texts = [Path(archive[name]).read_text() for name in ("manifest", "sbom")]
        described = json.loads(texts[0])
        assert (described["commit"], described["modified"]) == (made_from, modified)
        assert not any(str(tmp_path) in text for text in texts)
        write(tmp_path / "source/LICENSE", "Do as you please.")
    extract(Path(archive["path"]), tmp_path / "x")
    assert "please" in next(tmp_path.glob("x/*/share/licenses/mine/LICENSE")).read_text()
