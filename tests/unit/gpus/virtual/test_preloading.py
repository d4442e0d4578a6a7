"""The virtual GPU's library under ordinary programs, with no ROCm."""

import re
import signal
import subprocess
import sys
import textwrap

import pytest
from elftools.elf.elffile import ELFFile

from rocmports.gpus.virtual import driver, topology, trace
from tests.helpers import virtual_gpu_library as helpers
from tests.support import write

NAME = "/sys/class/kfd/kfd/topology/nodes/1/name"
PRELUDE = """
import ctypes, errno, fcntl, os, stat, struct, subprocess
libc = ctypes.CDLL(None, use_errno=True)
def kfd_call(fd, number, layout, *values):
    request = 3 << 30 | struct.calcsize(layout) << 16 | ord("K") << 8 | number
    return struct.unpack(layout, fcntl.ioctl(fd, request, struct.pack(layout, *values)))
"""
IN_GLIBC_2_17 = """
    __errno_location __register_atfork __stack_chk_fail bcmp clock_gettime close dl_iterate_phdr
    dprintf environ fflush fileno free ftruncate ftrylockfile funlockfile getenv getpid madvise
    malloc memchr memcmp memcpy memmem memmove memset mprotect munmap on_exit
    program_invocation_short_name pthread_mutex_lock pthread_mutex_unlock raise sigaction sigaddset
    sigaltstack sigdelset sigemptyset sigfillset signal sigprocmask snprintf stdout strcat strchr
    strcmp strcpy strcspn strlen strncmp strrchr strstr syscall tdelete tfind tsearch vsnprintf
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    warnings = "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"
    return helpers.build(tmp_path_factory.mktemp("library") / "libvirtualgpu.so", *warnings)


class Machine:
    def __init__(self, built, folder):
        self.folder, self.root, self.log = folder, folder / "a machine", folder / "a log"
        topology.write(self.root, ["gfx90a"])
        self.env = {"PATH": "/usr/bin:/bin", **helpers.variables(built, self.root, self.log)}

    def run(self, *argv, status=0):
        done = subprocess.run(argv, env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout.strip()

    def python(self, code, status=0):
        return self.run(sys.executable, "-Sc", PRELUDE + textwrap.dedent(code), status=status)

    @property
    def trace(self):
        return trace.read(self.log)


@pytest.fixture
def machine(built, tmp_path):
    return Machine(built, tmp_path)


def test_it_asks_for_no_library_and_nothing_newer_than_glibc_2_17(built):
    with built.open("rb") as file:
        elf = ELFFile(file)
        tags = {tag["d_tag"] for tag in elf.get_section_by_name(".dynamic").iter_tags()}
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        imported = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    assert not tags & {"DT_NEEDED", "DT_VERNEED"}
    assert imported - {"", *IN_GLIBC_2_17.split()} == set()


def test_it_includes_no_header_of_the_kernel_or_rocm():
    sources = "".join(path.read_text() for path in driver.SOURCES.iterdir())
    assert set(re.findall(r"#include <(\w+)/", sources)) == {"sys"}


@pytest.mark.parametrize(
    "script",
    [
        f"cat {NAME}",
        "cat //sys/./class//kfd/../kfd/kfd/topology/nodes/1/name",
        "cd /sys && cat class/kfd/kfd/topology/nodes/1/name",
        "cd /sys/class/kfd/kfd && cat topology/nodes/1/name",
        "cat /sys/devices/virtual/kfd/kfd/topology/nodes/[1]/name",
        "test -c /dev/kfd -a -w /dev/dri/renderD128 && echo gfx90a",
        "test $(stat -c %A /dev/kfd) = crw-rw-rw- && echo gfx90a",
        f"env -i /bin/cat {NAME}",
        f"LD_PRELOAD=libm.so.6 sh -c 'grep -q libm.so /proc/self/maps && cat {NAME}'",
    ],
)
def test_a_script_sees_the_made_up_machine(machine, script):
    assert machine.run("sh", "-c", script) == "gfx90a"


def test_every_way_to_open_a_device_reaches_the_virtual_one(machine):
    printed = machine.python("""
        dev = os.open("/dev", os.O_RDONLY)
        opened = [libc[name](b"/dev/kfd", os.O_RDWR) for name in
                  ("open", "open64", "__open_2", "__open64_2")]
        opened += [libc[name](dev, b"kfd", os.O_RDWR) for name in
                   ("openat", "openat64", "__openat_2", "__openat64_2")]
        for fopen in (libc.fopen, libc.fopen64):
            fopen.restype = ctypes.c_void_p
            opened.append(libc.fileno(ctypes.c_void_p(fopen(b"/dev/kfd", b"r+"))))
        print({kfd_call(os.dup(fd), 1, "II", 0, 0) for fd in opened})
    """)
    assert printed == "{(1, 15)}"
    assert machine.trace.opened


def test_programs_built_for_an_older_glibc_see_the_devices(machine):
    printed = machine.python("""
        def is_device(name, *before, after=()):
            out = ctypes.create_string_buffer(256)
            found = libc[name](*before, b"/dev/kfd", out, *after) == 0
            return found and stat.S_ISCHR(struct.unpack_from("I", out, 24)[0])
        seen = [is_device(name, 1) for name in ("__xstat", "__xstat64", "__lxstat", "__lxstat64")]
        seen += [is_device(name, 1, -100, after=[0]) for name in ("__fxstatat", "__fxstatat64")]
        print(set(seen))
    """)
    assert printed == "{True}"


def test_a_program_cannot_change_the_machine(machine):
    machine.run("sh", "-c", f"echo other > {NAME}", status=2)
    assert machine.run("cat", NAME) == "gfx90a"


def test_other_paths_are_left_alone(machine):
    write(machine.folder / "dev/kfd", "mine")
    assert machine.run("sh", "-c", "cat dev/kfd /dev/dri/../null; echo > new; ls new") == "minenew"
    assert machine.trace == trace.Trace()


def test_a_child_that_is_given_no_variables_stays_on_the_virtual_gpu(machine):
    printed = machine.python(f"""
        subprocess.run(["/bin/cat", "{NAME}"], env={{}})
        os.waitpid(os.posix_spawn("/bin/cat", ["cat", "{NAME}"], {{}}), 0)
    """)
    assert printed.split() == ["gfx90a", "gfx90a"]


def test_a_child_is_given_the_link_by_which_the_library_was_preloaded(machine, built):
    link = machine.folder / "link.so"
    link.symlink_to(built)
    machine.env["LD_PRELOAD"] = str(link)
    assert machine.run("env", "-i", "/usr/bin/printenv", "LD_PRELOAD") == str(link)


def test_a_gpu_request_reaches_no_other_device(machine):
    printed = machine.python("""
        try:
            kfd_call(os.open("/dev/null", os.O_RDWR), 1, "II", 0, 0)
        except OSError as error:
            print(errno.errorcode[error.errno])
    """)
    assert printed == "ENODEV"


def test_an_unknown_request_is_refused_and_logged(machine):
    machine.python("kfd_call(os.open('/dev/kfd', os.O_RDWR), 0x7f, 'I', 0)", status=1)
    assert (machine.trace.unanswered, machine.trace.shortfalls) == (["ioctl 0x7f on /dev/kfd"], [])


def test_a_forked_child_must_open_the_driver_for_itself(machine):
    printed = machine.python("""
        def new_event(fd):
            return kfd_call(fd, 8, "Q6I", *[0] * 7)[5]
        kfd = os.open("/dev/kfd", os.O_RDWR)
        new_event(kfd)
        if not os.fork():
            try:
                new_event(kfd)
            except OSError as error:
                print(errno.errorcode[error.errno], new_event(os.open("/dev/kfd", 0)), flush=True)
            os._exit(0)
        os.wait()
        print(new_event(kfd))
    """)
    assert printed.split() == ["EBADF", "1", "2"]


def test_files_of_gpu_code_are_logged_whatever_their_names(machine):
    awkward = write(machine.folder / f"{'long ' * 45}/{'name ' * 45}/a\tb\nc\\n.co")
    write(machine.folder / "notes.dat")
    machine.python(f"""
        open("/dev/kfd")
        open({str(awkward)!r}), open("notes.dat")
        os.path.exists("rocblas/../TensileLibrary_gfx90a.dat"), os.path.exists("other.dat")
        try:
            ctypes.CDLL("libabsent.so.1")
        except OSError:
            ctypes.CDLL("libresolv.so.2")
    """)
    seen = machine.trace
    assert [path for path in seen.files if path.startswith(str(machine.folder))] == [str(awkward)]
    assert any(path.endswith("/libresolv.so.2") for path in seen.files)
    assert seen.missed == [f"{machine.folder}/TensileLibrary_gfx90a.dat", "libabsent.so.1"]


def test_a_crash_is_logged_even_if_the_parent_ignores_it(machine):
    assert machine.run("sh", "-c", "sh -c 'kill -SEGV $$'; echo $?") == "139"
    (dead,) = (process for process in machine.trace.processes.values() if process.signal)
    assert (dead.name, dead.signal, dead.has_crashed) == ("sh", signal.SIGSEGV, True)


def test_a_crash_names_the_libraries_on_its_stack(machine):
    script = "import ctypes; ctypes.CDLL('libgcc_s.so.1'); libc.strlen(None)"
    machine.python(script, status=-signal.SIGSEGV)
    (dead,) = machine.trace.processes.values()
    names = [path.rpartition("/")[2].partition(".")[0] for path, _ in dead.frames]
    assert "ffi_call" in [function for _, function in dead.frames]
    assert names[0] == "libc" and any(name.startswith("libffi") for name in names)


def test_an_abort_is_logged_even_with_no_handler(machine):
    machine.python(f"libc.signal({signal.SIGABRT:d}, None); os.abort()", status=-signal.SIGABRT)
    assert [process.signal for process in machine.trace.processes.values()] == [signal.SIGABRT]


def test_a_call_of_a_null_pointer_has_its_callers_backtrace(machine):
    script = "ctypes.CDLL('libgcc_s.so.1'); libc.pthread_once(bytes(bytearray(8)), None)"
    machine.python(script, status=-signal.SIGSEGV)
    (dead,) = machine.trace.processes.values()
    assert "ffi_call" in [function for _, function in dead.frames]


def test_a_stack_that_overflows_is_a_crash(machine):
    machine.run("bash", "-c", "ulimit -s 512; f() { f; }; f", status=-signal.SIGSEGV)
    assert [process.has_crashed for process in machine.trace.processes.values()] == [True]


def test_how_each_child_ends_is_logged(machine):
    machine.python("""
        import signal, sys, time
        def child(end):
            ready, tell = os.pipe()
            if not (process := os.fork()):
                open("/dev/kfd")
                os.write(tell, b"x")
                end()
            os.read(ready, 1)
            return process
        os.waitpid(child(lambda: sys.exit(3)), 0)
        os.waitpid(child(lambda: os._exit(4)), 0)
        os.waitpid(child(lambda: libc.quick_exit(5)), 0)
        os.wait4(child(lambda: os.kill(os.getpid(), signal.SIGKILL)), 0)
        os.kill(server := child(lambda: time.sleep(60)), signal.SIGTERM)
        assert os.waitid(os.P_PID, server, os.WEXITED).si_status == signal.SIGTERM
    """)
    children = machine.trace.processes.values()
    assert all(child.used_gpu for child in children)
    assert [(child.status, child.signal, child.stopped_by) for child in children] == [
        (3, 0, 0),
        (4, 0, 0),
        (5, 0, 0),
        (0, signal.SIGKILL, 0),
        (0, signal.SIGTERM, signal.SIGTERM),
    ]


def test_processes_that_share_a_log_lose_no_line(machine):
    machine.python("""
        for child in range(4):
            if not os.fork():
                open("/dev/kfd")
                for number in range(500):
                    os.path.exists(f"{'x/' * 400}{child}-{number}.co")
                os._exit(0)
        for child in range(4):
            os.wait()
    """)
    assert len(machine.trace.missed) == 2000
