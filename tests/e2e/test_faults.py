"""Faults that take root to cause: a full disk, and an engine that dies."""

import subprocess
from contextlib import contextmanager

from tests import containers
from tests.support import eventually, outcomes


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder])
    try:
        yield lambda: subprocess.check_call(["mount", "-o", "remount,size=64m", folder])
    finally:
        subprocess.check_call(["umount", folder])


def test_a_full_cache(toy, server, tmp_path):
    server.files["/file"] = b"case big passed\n" + bytes(4 << 20)
    flags = "toy.test", "--suite", "cpu,download", "--url", f"{server.url}/file"
    with small_disk(tmp_path / "cache") as grow:
        assert "below --min-free" in toy(*flags, status=3).stderr
        cells = toy.cells(*flags, "--min-free=0", status=3)
        assert outcomes(cells) == {"cpu": "passed", "download": "infra"}
        assert "No space left" in cells["download"]["reason"]
        assert not list(tmp_path.glob("cache/downloads/*/file"))
        grow()
        assert (
            toy.cells("run", "--resume", toy.record()["folder"])["download"]["outcome"] == "passed"
        )


def test_a_full_run_folder_keeps_a_record_that_resumes(toy):
    script = "head -c 4M /dev/zero; echo; echo case noisy passed"
    with small_disk(toy.cwd / "runs") as grow:
        assert "No space left" in toy("toy.test", "--suite=cpu", "--script", script, status=3).text
        grow()
        assert toy.cells("run", "--resume", toy.record()["folder"])["cpu"]["outcome"] == "passed"


@contextmanager
def own_docker(folder):
    argv = ["unshare", "--mount", "dockerd"]  # So that its mounts go with it.
    argv += ["--iptables=false", "--bridge=none", "--ip-forward=false", "--ip-masq=false"]
    argv += [f"--{name}={folder}/{name}" for name in ("data-root", "exec-root", "pidfile")]
    argv += ["--containerd-namespace=rocmports-test", f"--host=unix://{folder}/socket"]
    with (folder / "log").open("a") as log, subprocess.Popen(argv, stderr=log) as daemon:
        try:
            asking = ["docker", f"--host=unix://{folder}/socket", "info"]
            eventually(lambda: not subprocess.run(asking, capture_output=True).returncode)
            yield daemon
        finally:
            daemon.terminate()


def test_an_engine_that_dies_is_infra_and_the_run_resumes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    script = '[ -e /cache/again ] || { touch "$1/began"; sleep 600; }; echo "case again passed"'
    with (
        own_docker(folder) as daemon,
        containers.site("docker", DOCKER_HOST=f"unix://{folder}/socket") as site,
    ):
        toy = site.cli()
        with toy.start("toy.test", "--suite=cpu", "--script", script) as child:
            eventually(lambda: list(toy.cwd.glob("runs/*/steps/*/began")))
            daemon.terminate()
            daemon.wait()
            assert "docker itself died" in child.communicate()[0] and child.returncode == 3
        assert "no container engine answers" in toy("toy.test", status=3).stderr
        (toy.cwd.parent / "cache/again").touch()
        with own_docker(folder):
            assert (
                toy.cells("run", "--resume", toy.record()["folder"])["cpu"]["outcome"] == "passed"
            )
            eventually(lambda: not site.containers(toy))
