"""The virtual GPU's library under Debian's real ROCm, and under each engine. Nothing computes."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from rocmports.gpus.virtual import code_object, driver, topology, trace
from rocmports.gpus.virtual.trace import Launch
from rocmports.rocm.targets import TARGETS
from tests import containers
from tests.e2e.small_image import docker, root_folder
from tests.helpers import virtual_gpu_library as helpers
from tests.support import REPOSITORY, WORKSPACES, Cli, extended, write

ROWS = "5.7-debian", "6.4-debian", "7.2-debian"
NOBODY = 65534
NAME = "/sys/class/kfd/kfd/topology/nodes/1/name"
MODULE = 'extern "C" __attribute__((global)) void saxpy(float, const float*, float*) {}'


class Run(NamedTuple):
    printed: str
    trace: trace.Trace


class Row:
    """A container of one row's image, with the library built by that image's compiler."""

    def __init__(self, name, folder, container):
        self.name, self.folder, self.container = name, folder, container
        self.library = folder / "libvirtualgpu.so"
        self.program = folder / "exercises"
        hipcc = "hipcc", "-O1", "--offload-arch=gfx1100"
        self.command(*helpers.compile_command(self.library))
        self.command(*hipcc, WORKSPACES / "virtual-gpu/exercises.hip", "-o", self.program)
        self.command(*hipcc, "--genco", write(folder / "module.hip", MODULE), "-o", "saxpy.co")

    def command(self, *argv):
        return docker("exec", "--workdir", self.folder, self.container, *argv)

    def run(self, *argv, gpus=("gfx1100",), status=0, **env):
        """Run as an ordinary user, to whom the machine is read-only."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o777)
        topology.write(folder / "machine", gpus)
        env = helpers.variables(self.library, folder / "machine", folder / "log") | env
        start = "docker", "exec", f"--user={NOBODY}", f"--workdir={self.folder}", self.container
        command = *start, "timeout", "300", "env", *map("=".join, env.items()), *argv
        done = subprocess.run(command, capture_output=True, text=True)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return Run(done.stdout, trace.read(folder / "log"))

    def exercise(self, *argv, program=None, **more):
        """Run one exercise, in which nothing may go wrong."""
        run = self.run(program or self.program, *argv, **more)
        assert run.trace.opened
        assert run.trace.shortfalls + run.trace.load_errors == []
        assert not any(process.has_crashed for process in run.trace.processes.values())
        assert run.trace.unanswered + run.trace.incidents == []
        return run


@contextmanager
def public_folder():
    """A folder that any user may read, as pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="virtual-gpu-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def image_of(row, folder):
    cli = Cli(shutil.copytree(REPOSITORY / "examples/saxpy", folder))
    cli("saxpy.image", "--rocm", row)
    steps = cli.json("saxpy.image", "--rocm", row, "--dry-run")["steps"]
    return next(step["tag"] for step in steps if step["name"] == f"rocm/{row}/image")


@pytest.fixture(scope="module")
def rows():
    """Gives the row of a name, and starts it the first time."""
    started, names = {}, []

    def row(name):
        if name not in started:
            folder = top / name
            image = image_of(name, folder)
            inputs = (f"--volume={path}:{path}:ro" for path in (driver.SOURCES, WORKSPACES))
            options = "--rm", "--detach", "--init", "--network=none", f"--volume={folder}:{folder}"
            names.append(docker("run", *options, *inputs, image, "sleep", "3000"))
            started[name] = Row(name, folder, names[-1])
        return started[name]

    with public_folder() as top:
        try:
            yield row
        finally:
            for name in names:
                docker("rm", "--force", name)


@pytest.fixture(params=ROWS)
def row(request, rows):
    return rows(request.param)


def blocks(run):
    return [launch.grid[0] // 64 for launch in run.trace.launches]


def test_saxpy_is_loaded_and_launched_by_name(row):
    seen = row.exercise("saxpy").trace
    assert seen.launches == [Launch("saxpy", (192, 1, 1))]
    assert [name.partition("#offset=")[0] for name in seen.code_objects] == [str(row.program)]
    assert str(row.program) in seen.files
    assert any("/libamdhip64.so" in path for path in seen.files)


@pytest.mark.parametrize("name", ["copies", "pools"])
def test_copies_and_fills_move_the_right_bytes_and_are_no_launches(row, name):
    assert row.exercise(name).trace.launches == []


@pytest.mark.parametrize("name", ROWS[1:])  # ROCm 5.7 does not offer it.
def test_memory_that_the_program_maps_keeps_its_bytes(rows, name):
    assert rows(name).exercise("mapped").printed == ""


def test_clearing_video_memory_takes_little_of_the_hosts(row):
    kibibytes = int(row.exercise("large-clear").printed)
    assert kibibytes < 2 << 20


def test_managed_memory_is_shared_with_the_host(row):
    assert row.exercise("managed").trace.kernels == {"saxpy": 1}


def test_a_graph_launches_its_kernels_each_time(row):
    assert blocks(row.exercise("graph")) == [1, 2, 3, 2, 3]


def test_threads_streams_events_and_callbacks_keep_their_order(row):
    assert row.exercise("streams").trace.kernels == {"saxpy": 200}


def test_two_gpus_copy_to_each_other(row):
    assert blocks(row.exercise("peers", gpus=["gfx1100", "gfx1100"])) == [1]


def test_a_program_may_fork_before_and_after_it_starts_the_runtime(row):
    assert blocks(row.exercise("forks")) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("ending", "status", "count"),
    [("return", 0, 20), ("_exit", 0, 20), ("abort", 134, 20), ("kill", 137, 21)],
)
def test_launches_that_nobody_awaits_are_logged(row, ending, status, count):
    seen = row.run(row.program, "unawaited", ending, status=status).trace
    assert seen.kernels == {"saxpy": count}
    assert f"{row.folder}/saxpy.co" in seen.files


@pytest.mark.parametrize("mask", ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"])
def test_a_mask_chooses_among_the_gpus(row, mask):
    run = row.exercise("devices", gpus=["gfx1030", "gfx1101", "gfx1100"], **{mask: "2,0"})
    assert sorted(run.printed.split()) == ["gfx1030", "gfx1100"]


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("6.4-debian", ["gfx803"]),
        ("7.2-debian", [target for target in TARGETS if target not in ("gfx803", "gfx1250")]),
    ],
)
def test_a_runtime_takes_each_gpu_that_it_knows_for_its_target(rows, name, targets):
    printed = rows(name).exercise("devices", gpus=targets).printed
    assert [gpu.partition(":")[0] for gpu in printed.split()] == targets


def test_code_for_another_target_is_an_error_though_the_program_ignores_it(row):
    seen = row.run(row.program, "saxpy", gpus=["gfx90a"], status=None).trace
    assert {error.partition(" (hipError")[0] for error in seen.load_errors} == {str(row.program)}
    assert seen.launches == seen.shortfalls == []


def test_a_module_that_is_missing_is_named(row):
    seen = row.run(row.program, "module", "/absent/kernels.co").trace
    assert seen.load_errors == ["/absent/kernels.co (hipErrorFileNotFound)"]
    assert "/absent/kernels.co" in seen.missed


def test_what_is_not_emulated_is_a_shortfall(row):
    seen = row.run(row.program, "share", status=None).trace
    assert seen.shortfalls or seen.unanswered


@pytest.fixture(scope="module")
def newer(rows):
    """Runs a part of the program that asks what ROCm 7.14 to 10.2 do."""
    row, source = rows(ROWS[-1]), WORKSPACES / "virtual-gpu/newer_runtime.hip"
    row.command("hipcc", "-O1", "--offload-arch=gfx1100", source, "-lhsa-runtime64", "-o", "newer")
    (row.folder / "empty.co").write_bytes(code_object.with_empty_kernel("gfx1100"))
    return partial(row.exercise, program=row.folder / "newer")


def test_a_newer_runtimes_buffer_lasts_while_a_render_node_holds_it(newer):
    assert newer("buffers", gpus=["gfx1100", "gfx1100"]).printed == ""


def test_a_newer_runtimes_copies_and_fills_need_no_emulator_and_are_no_launches(newer):
    assert newer("blits").trace.launches == []


def test_a_launch_in_clusters_waits_for_its_signal_and_is_logged_with_its_grid(newer):
    assert newer("packet", "empty.co").trace.launches == [Launch(code_object.KERNEL, (640, 6, 8))]


def library_that_knows_no_copy(row):
    sources = shutil.copytree(driver.SOURCES, row.folder / "sources")
    text = (sources / "blits.c").read_text()
    for condition in ("described && ", "packet->arguments && "):
        assert text.count(condition) == 1
        text = text.replace(condition, f"false && {condition}")
    write(sources / "blits.c", text)
    row.command(*helpers.compile_command("unknowing.so")[:-1], sources / "virtual_gpu.c")
    return str(row.folder / "unknowing.so")


def emulators_of(row, cli):
    """The variables that name copies of the emulator, which other tests have compiled."""
    shutil.copytree(REPOSITORY / "examples/saxpy", cli.cwd, dirs_exist_ok=True)
    flags = "--rocm", row.name, "--gfx=gfx1100", "--source=source", "--gpu-policy=emulated"
    cli("saxpy.exec", *flags, "--", "true")
    steps = cli.json("saxpy.test", *flags, "--dry-run")["steps"]
    built = {s["name"][-2:]: s["outputs"][0] for s in steps if "the emulator" in s["name"]}
    return {
        f"VGPU_EMULATOR_{lanes}": str(shutil.copy(path, row.folder / f"emulator-{lanes}.so"))
        for lanes, path in built.items()
    }


@pytest.mark.parametrize("name", ["7.2-debian", *extended("6.4-debian")])
def test_the_emulator_runs_unknown_copies_and_fills_and_nothing_else(rows, warm_cli, name):
    row = rows(name)
    env = {"LD_PRELOAD": library_that_knows_no_copy(row), "VGPU_REHEARSAL": "1"}
    assert "HIP's own kernel" in row.run(row.program, "graph", status=1, **env).trace.shortfalls[0]
    env |= emulators_of(row, warm_cli)
    assert row.exercise("copies", **env).trace.launches == []
    assert row.exercise("result", **env).printed == "1\n"
    assert row.exercise("result", **env | {"VGPU_REHEARSAL": ""}).printed == "3\n"
    assert blocks(row.exercise("peers", gpus=["gfx1100", "gfx1100"], **env)) == [1]


# The library that the newest image built must load under this machine's older glibc.


@pytest.fixture(scope="module")
def public(rows):
    with public_folder() as folder:
        shutil.copy(rows(ROWS[-1]).library, folder / "library.so")
        topology.write(folder / "machine", ["gfx942"])
        yield folder


def probe(public, mounted_at):
    """A command that prints the GPU's name, and the log that it will write."""
    log = Path(tempfile.mkdtemp(dir=public), "log")
    log.parent.chmod(0o777)
    inside = Path(mounted_at)
    env = helpers.variables(
        inside / "library.so", inside / "machine", inside / log.relative_to(public)
    )
    return ["env", *map("=".join, env.items()), "sh", "-c", f": <>/dev/kfd && cat {NAME}"], log


def become(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


@pytest.mark.parametrize("user", [0, NOBODY])
def test_it_loads_on_the_host(public, user):
    command, log = probe(public, public)
    assert subprocess.check_output([*become(user), *command], text=True) == "gfx942\n"
    assert trace.read(log).opened


@pytest.mark.parametrize("kind", ["docker", *extended("docker-user", "podman", "podman-user")])
def test_it_loads_in_an_image_with_no_rocm(public, kind):
    command, log = probe(public, "/mnt")
    mounts = f"--volume={public}:/mnt", f"--volume={public}/machine:/mnt/machine:ro"
    with containers.site(kind) as engine:
        user = 0 if engine.rootless else engine.uid
        options = "--rm", "--network=none", f"--user={user}", *mounts
        assert engine("run", *options, containers.IMAGE, *command) == "gfx942\n"
    assert trace.read(log).opened


@pytest.mark.extended
def test_it_loads_under_apptainer(public):
    command, log = probe(public, "/mnt")
    root = root_folder(public / "root")
    (root / "mnt").mkdir()
    start = "apptainer", "exec", "--contain", "--no-home", f"--bind={public}:/mnt", root
    env = {"HOME": log.parent, "PATH": os.environ["PATH"]}
    printed = subprocess.check_output([*become(NOBODY), *start, *command], env=env, cwd="/")
    assert printed == b"gfx942\n"
    assert trace.read(log).opened


def test_the_machines_own_driver_is_hidden_behind_every_path(rows, public):
    """Plain files stand in for a real driver's devices."""
    real = write(public / "real/renderD129", "real\n")
    (public / "link").symlink_to("/dev/dri")
    script = """
        cat /dev/kfd /dev/dxg /dev/dri/* /dev/../dev//kfd /mnt/link/renderD129 /proc/1/root/dev/kfd
        cd /dev; cat kfd ./dri/renderD129; env -i /bin/cat /dev/kfd; true
    """
    mounts = [f"--volume={real}:/dev/{name}:ro" for name in ("kfd", "dxg", "dri/renderD129")]
    image = docker("inspect", "--format={{.Image}}", rows(ROWS[-1]).container)
    start = "run", "--rm", "--network=none", f"--volume={public}:/mnt:ro", *mounts, image
    env = helpers.variables("/mnt/library.so", "/mnt/machine", "/tmp/log")
    assert docker(*start, "sh", "-c", script).split() == ["real"] * 9
    assert docker(*start, "env", *map("=".join, env.items()), "sh", "-c", script) == ""
