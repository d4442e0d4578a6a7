"""The README's first command, whisper.cpp from source, and the documented port."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.e2e import debian_12
from tests.helpers.console import check_printed
from tests.support import REPOSITORY, WORKSPACES, commit, eventually, git, outcomes

NOX = [REPOSITORY / "ci/nox.sh"]
RELEASE = "--rocm", "6.4-debian"


def test_the_main_job(warm_cli, tmp_path):
    done = warm_cli("--setup", "-s", "test-rocm-6.4-debian", program=NOX)
    shown = re.search(r"```text\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.S)[1]
    check_printed("the README's first command", shown.splitlines(), done.text)
    record = warm_cli.record()
    cells = {
        cell["id"].replace("/6.4-debian/gfx1100", ""): cell
        for cell in record["cells"]
        if cell["outcome"] != "unsupported"
    }
    idle = "whisper/bench superbench/gemm superbench/stream"
    passed = "whisper/audit whisper/transcribe-cpu whisper/bundle superbench/audit"
    assert outcomes(cells) == {
        **dict.fromkeys(idle.split(), "not-run"),
        **dict.fromkeys(passed.split(), "passed"),
        **dict.fromkeys(("whisper/transcribe", "whisper/bundle-gpu"), "emulated"),
        "whisper/rehearse": "rehearsed",
    }
    last = "2 suites ran on an emulated GPU; 3 GPU suites did not run."
    assert done.stdout.splitlines()[-1].endswith(last)
    for suite in ("transcribe", "bundle-gpu"):
        assert "a rule prevents you" in cells[f"whisper/{suite}"]["notes"]["transcript"]
    (archive,) = cells["whisper/bundle-gpu"]["archives"]
    described = json.loads(Path(archive["manifest"]).read_text())
    for kind in ("emulated", "rehearsed"):
        assert described[kind]["gfx1100"]["archive_sha256"] == archive["sha256"]
    bundled = cells["whisper/bundle"]
    assert bundled["rocm_version"].startswith("6.4.")
    assert "a rule prevents you" in bundled["notes"]["transcript"]
    log = (record["folder"] / bundled["log"]).read_text()
    assert re.search(r"loaded ROCm backend from \S+/libexec/libggml-hip.so", log)
    assert "failed to enumerate" not in log and "backend from /usr" not in log

    # The same archive, where the C library is too old for it.
    steps = warm_cli.json("whisper.bundle", *RELEASE, "--suite=bundle-gpu", "--dry-run")["steps"]
    printed, seen = debian_12.emulate(steps, tmp_path)
    assert "a rule prevents you" in printed and len(seen.launches) > 100
    for backend in ("ROCm", "CPU"):
        assert re.search(rf"loaded {backend} backend from \S+/fallback/libggml-", printed)
    assert any(name.endswith("/carried-glibc/libc.so.6") for name in seen.files)

    # Emulating the transcripts takes most of the job, and they are the same offline.
    emulated = "--skip=whisper/*/*/transcribe,whisper/*/*/bundle-gpu"
    warm_cli("-s", "test-rocm-6.4-debian", "--", "--offline", emulated, program=NOX)
    redone = [step["name"] for step in warm_cli.record()["steps"] if step["outcome"] == "passed"]
    tests = "transcribe", "audit", "rehears", "other code"
    assert all(any(word in name for word in tests) for name in redone), redone


@pytest.mark.extended
def test_the_main_job_on_rocm_7_2(warm_cli):
    warm_cli("--setup", "-s", "test-rocm-7.2-debian", program=NOX)
    cells = [cell for cell in warm_cli.record()["cells"] if cell["outcome"] != "unsupported"]
    assert {cell["id"].replace("/7.2-debian/gfx1100", ""): cell["outcome"] for cell in cells} == {
        "superbench/audit": "passed",
        **{f"superbench/{suite}": "not-run" for suite in ("gemm", "hipblaslt", "stream")},
    }
    assert all(cell["rocm_version"].startswith("7.2.") for cell in cells)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.extended
def test_interrupted_packing_leaves_no_archive(warm_cli, number):
    with warm_cli.start("whisper.bundle", *RELEASE) as child:
        eventually(lambda: list(warm_cli.cwd.glob("runs/*/logs/*-pack.log")), 900)
        child.send_signal(number)
        child.communicate()
    assert not (warm_cli.cwd / "dist").exists()
    assert not warm_cli.record()["finished"]


def test_whisper_from_source(warm_cli, tmp_path):
    source = commit(shutil.copytree(WORKSPACES / "whisper", tmp_path / "whisper, a fork"))
    flags = "whisper.test", "--rocm=7.2-debian", "--source", source, "--gfx", "gfx942"
    cells = warm_cli.cells(*flags, status=1)
    assert outcomes(cells) == {
        **dict.fromkeys(("audit", "ctest"), "passed"),
        "bench": "not-run",
        # It exits 0 without hearing a word.
        **dict.fromkeys(("transcribe-cpu", "transcribe", "bundle", "bundle-gpu"), "failed"),
        "rehearse": "rehearsed",
    }
    assert "word error rate 1.00" in cells["bundle"]["reason"]
    assert [case["name"] for case in cells["ctest"]["cases"]] == ["test-starts"]
    assert git(source, "status", "--porcelain", "--ignored") == ""
    archive = cells["bundle"]["archives"][0]["path"]
    assert "emulated" not in json.loads(Path(f"{archive}.manifest.json").read_text())
    assert warm_cli.json("bundle.audit", archive, "--gfx", "gfx942")["ok"]
    assert not warm_cli.json("bundle.audit", archive, "--gfx", "gfx1100", status=1)["ok"]


def test_the_documented_port(warm_cli):
    shutil.copytree(REPOSITORY / "examples/saxpy", warm_cli.cwd, dirs_exist_ok=True)
    session = "-s", "test-rocm-6.4-debian", "--", "saxpy", "--source", "source"
    assert outcomes(warm_cli.cells(*session, program=NOX)) == {"cpu": "passed", "gpu": "emulated"}
    assert "saxpy" in (warm_cli.record()["folder"] / "report.html").read_text()
    (archive,) = warm_cli.json("saxpy.bundle", *RELEASE, "--source", "source")["archives"]
    assert Path(archive["path"]).name == "saxpy-rocm-6.4-debian-gfx1100-linux-x86_64.tar.gz"
    assert warm_cli.json("bundle.audit", archive["path"], "--gfx", "gfx1100")["ok"]
