"""Real containers. --engines chooses the engines and users."""

import grp
import os
import signal
import subprocess
import uuid

import pytest

from tests.containers import IMAGE
from tests.helpers.engines import CPU, layer, said, tag_of
from tests.support import eventually, outcomes, stand_in_gpus, write

CAP_SYS_NICE = 23
OFFLINE_PORT = """
    from rocmports.api import Case, Offer, Port, Suite, Verdict

    def look(job, name, **more):
        def read(output):
            return Verdict(cases=[Case(name, "passed")], notes={name: output.printed})

        script = "stat -Lc %i /proc/self/ns/net; ls /sys/class/net"
        return job.command(name, "sh", "-c", script, name, read=read, **more)

    def steps(job):
        return [first := look(job, "open"), look(job, "closed", network=False, needs=[first])]

    PORT = Port(id="toy", offer=lambda _: Offer(prebuilt="sh"), suites={"offline": Suite(steps)})
"""
WRITING_PORT = """
    from rocmports.api import BUILD, OUT, Case, Port, Suite, Verdict, command_build, join

    SCRIPT = 'for p; do true 2>/dev/null >"${p#*=}/$$" && echo "${p%%=*}"; done; :'

    def writing(job, **places):
        places = {"home": "/cache/home", "out": OUT, "run": "/results", "cache": "/cache", **places}
        places |= {"workspace": job.workspace, "own": "."}
        return [join(f"{name}=", place) for name, place in places.items()]

    def read(output):
        notes = {"written": " ".join(output.printed.split())}
        return Verdict(cases=[Case("writes", "passed")], notes=notes)

    def steps(job):
        places = writing(job, tools=job.settings.cache / "compilers/mine")
        built = command_build(job, [["sh", "-c", f"({SCRIPT}) >written", "sh", *places]])
        places = writing(job, build=built.folder)
        argv = "sh", "-c", SCRIPT, job.suite, *places
        yield job.command("test", *argv, cwd=built.folder / "new", needs=[built.step], read=read)

    PORT = Port(id="toy", suites={"one": Suite(steps), "two": Suite(steps)})
"""
SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGKILL


def test_steps_run_as_the_caller_and_a_second_run_builds_nothing(toy, site):
    source = write(toy.cwd / "my source/build.sh", 'echo "case $(id -u) passed" >"$1"').parent
    flags = "toy.test", "--suite", "built", "--source", source
    assert toy.cells(*flags)["built"]["cases"][0]["name"] == str(0 if site.rootless else site.uid)
    assert next(toy.cwd.parent.glob("cache/builds/*/made")).stat().st_uid == site.uid
    assert said(toy, 'whoami >/dev/null && touch ~/x "$1/x" && echo "$HOME"') == ["/cache/home"]
    toy(*flags)
    assert [step["name"] for step in toy.record()["steps"] if step["outcome"] != "reused"] == [
        "toy/7.2/built"
    ]


def test_an_images_files_are_copied_where_proc_is_closed(toy, site):
    assert toy.cells("toy.image", "--engine-arg=--user=4321")["image"]["rocm_version"] == "7.2.4"
    copies = list(toy.cwd.parent.glob("cache/roots/*/opt/rocm"))
    assert len(copies) == (site.uid != 0 and not site.rootless)


def test_the_image_must_hold_the_release(toy):
    assert "holds ROCm 7.2.4, not 6.4" in toy.cells(*CPU, "--rocm=6.4", status=3)["cpu"]["reason"]


@pytest.mark.parametrize("number", SIGNALS)
def test_a_container_does_not_outlive_the_runner(toy, site, number):
    with toy.start(*CPU, "--script", 'touch "$1/began"; sleep 600') as child:
        eventually(lambda: list(toy.cwd.glob("runs/*/steps/*/began")))
        assert "rocm-ports" in site("inspect", "--format={{.Config.Labels}}", *site.containers(toy))
        child.send_signal(number)
        child.communicate()
    assert child.returncode in (128 + number, -signal.SIGKILL)
    assert toy.record()["planned"] and not toy.record()["finished"]
    eventually(lambda: not site.containers(toy))


def sleeping(seconds):
    return subprocess.call(["pgrep", "--full", f"^sleep {seconds}"], stdout=-3) == 0


@pytest.mark.parametrize("number", SIGNALS)
def test_an_interrupted_image_build_ends(toy, site, number):
    before = site.engine == "podman" and site("ps", "--external", "--all", "--quiet")
    seconds = f"600.{uuid.uuid4().int % 10**9}"
    with toy.start("toy.image", layer(toy, f"sleep {seconds}")) as child:
        eventually(lambda: sleeping(seconds))
        child.send_signal(number)
        child.communicate()
    eventually(lambda: not sleeping(seconds))
    if site.engine == "podman":
        eventually(lambda: site("ps", "--external", "--all", "--quiet") == before)
    assert number == signal.SIGKILL or not list(toy.cwd.parent.glob("cache/scratch/*"))


def test_proxy_and_authorities_get_in_and_credentials_stay_out(toy, site):
    toy.env["https_proxy"] = "http://me:opensesame@127.0.0.1:1"
    bundle = write(toy.cwd / "ca.pem", "my-authority\n")
    flags = layer(toy, "echo $https_proxy; cat $PIP_CERT >/seen"), "--ca-bundle", bundle
    script = 'cat /seen "$SSL_CERT_FILE"; echo "$https_proxy"'
    assert said(toy, script, *flags) == ["my-authority", "my-authority", "http://***@127.0.0.1:1"]
    plan = toy.json(*CPU, *flags, "--dry-run")
    tag = plan["steps"][-1]["image"]
    history = site("history", "--no-trunc", tag) + site("inspect", tag) + str(plan)
    assert "opensesame" not in history
    assert not any(b"opensesame" in p.read_bytes() for p in toy.cwd.rglob("*") if p.is_file())
    site("image", "rm", tag)


def test_a_container_gets_only_its_leased_gpu(toy):
    toy.env |= stand_in_gpus(folder := toy.cwd.parent.with_name(uuid.uuid4().hex), *["gfx942"] * 3)
    for node in (folder / "dev/kfd", *folder.glob("dev/dri/*")):
        node.unlink()
        node.symlink_to("/dev/null")
    toy.env["HIP_VISIBLE_DEVICES"] = "1,2"
    script = "ls /dev/kfd /dev/dri/*; echo $ROCR_VISIBLE_DEVICES ${HIP_VISIBLE_DEVICES-unset}"
    seen = said(toy, script, "--devices", "2", suite="gpu")
    assert seen == ["/dev/dri/renderD130", "/dev/kfd", "0", "unset"]
    assert said(toy, "ls /dev/kfd 2>/dev/null || echo none") == ["none"]

    def may_be_nice(suite):
        script = 'while read a b; do [ "$a" != CapBnd: ] || echo "$b"; done </proc/self/status'
        (bounding_set,) = said(toy, script, "--devices", "2", suite=suite)
        return bool(int(bounding_set, 16) >> CAP_SYS_NICE & 1)

    assert may_be_nice("gpu") and not may_be_nice("cpu")


def test_an_ordinary_user_heeds_modes_and_gives_no_file_away(toy, site):
    script = 'touch "$1/f"; chmod 444 "$1/f"; [ -w "$1/f" ] && echo writes; echo done'
    assert said(toy, script) == (["done"] if site.uid else ["writes", "done"])
    script = 'while read a b; do [ "$a" != CapEff: ] || echo "$b"; done </proc/self/status'
    assert (int(said(toy, script)[0], 16) == 0) == (site.uid != 0)


@pytest.mark.extended
def test_a_gpu_that_opens_only_to_a_group_is_used_or_the_cause_is_named(toy, site):
    folder = toy.cwd.parent.with_name(uuid.uuid4().hex)
    toy.env |= stand_in_gpus(folder, "gfx942", devices=True)
    for node in (folder / "dev/kfd", *folder.glob("dev/dri/*")):
        os.chown(node, 0, grp.getgrnam("docker").gr_gid)  # The ordinary user's second group.
        node.chmod(0o660)
    text = 'ARG BASE\nFROM $BASE\nRUN echo \'echo "[ -w /dev/kfd ] || exit 1" >>"$output"\' \\\n'
    text += " >>/opt/rocm/bin/hipcc\n"  # Its test kernel now needs the device.
    write(toy.cwd / "image/Dockerfile", text)
    tag = f"localhost/rocmports-test-groups:{folder.name}"
    site("build", "--network=host", f"--tag={tag}", f"--build-arg=BASE={IMAGE}", toy.cwd / "image")
    flags = "toy.test", "--suite=gpu", "--script=echo case a passed; echo evidence", "--image", tag
    layers = tag_of(toy, "--image", tag)
    try:
        cell = toy.cells(*flags, status=3 if site.rootless else 0)["gpu"]
        if site.rootless:  # The tests' Podman uses runc.
            assert "Podman with runc cannot give containers your groups" in cell["reason"]
            checks = toy.json("doctor", "--image", tag, "--offline", status=3)["checks"]
            named = [check["name"] for check in checks if "crun" in check["remedy"]]
            assert named == ["permissions", "kernel"]
    finally:
        site("image", "rm", "--force", layers, tag)


def test_a_time_limit_ends_the_container_and_spares_other_cells(toy):
    script = "[ $0 = cpu ] && sleep 600; echo case a passed"
    cells = toy.cells("toy.test", "--suite=cpu,second", "--timeout=8", "--script", script, status=1)
    assert outcomes(cells) == {"cpu": "failed", "second": "passed"}


def test_memory_and_a_killed_container_are_infra(toy, site):
    with toy.start(*CPU, "--script", 'touch "$1/began"; sleep 600') as child:
        eventually(lambda: list(toy.cwd.glob("runs/*/steps/*/began")))
        site("kill", *site.containers(toy))
        assert "died" in child.communicate()[0] and child.returncode == 3
    if not site.rootless:  # Without delegated cgroups, rootless Podman has no memory limits.
        flags = "--memory", "64M", "--script", "head -c 1G /dev/zero | tail; exit 1"
        assert "out of memory" in toy.cells(*CPU, *flags, status=3)["cpu"]["reason"]


def test_a_missing_program_is_the_ports_failure_and_a_missing_tool_is_ours(toy):
    port = """
        from dataclasses import replace
        from rocmports.api import Offer, Port, Suite, run_program

        def suite(tool):
            checks = [(tool, "-c", "true")]
            return Suite(lambda job: [replace(run_program(job, "absent"), tool_checks=checks)])

        suites = {"program": suite("sh"), "tool": suite("absent")}
        PORT = Port(id="toy", offer=lambda _: Offer(prebuilt="sh"), suites=suites)
    """
    write(toy.cwd / "toy.py", port)
    assert outcomes(toy.cells("toy.test", status=1)) == {"program": "failed", "tool": "infra"}


def test_a_command_without_network_has_none(toy):
    write(toy.cwd / "toy.py", OFFLINE_PORT)
    notes = toy.cells("toy.test")["offline"]["notes"]
    assert notes["closed"] != notes["open"]
    _namespace, *interfaces = notes["closed"].split()
    assert "lo" in interfaces and not any(name.startswith(("eth", "en")) for name in interfaces)


def test_a_step_writes_only_its_own_folders_and_a_suite_only_its_copies(toy):
    write(toy.cwd / "toy.py", WRITING_PORT)
    source = write(toy.cwd / "source/file").parent
    for _ in range(2):
        cells = toy.cells("toy.test", "--source", source)
        assert {cell["notes"]["written"] for cell in cells.values()} == {"home out build own"}
    built = toy.cwd.parent.glob("cache/builds/*/build-*/build/written")
    assert [path.read_text().split() for path in built] == [["home", "out", "tools", "own"]]
