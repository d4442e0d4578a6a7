"""Reading the virtual GPU's log."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rocmports.gpus.virtual import trace
from rocmports.gpus.virtual.trace import Launch, Process, Trace

NAMES = st.text("\\\t\n\r\x00\x0b\u2028 tné,")
LAUNCHES = st.lists(st.builds(Launch, NAMES, st.tuples(*[st.integers(0, 2**32 - 1)] * 3)))


def line(*fields):
    escapes = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n"})
    return ("\t".join(field.translate(escapes) for field in fields) + "\n").encode()


def launch_line(launch):
    return line("launch", "gfx90a", launch.name, ",".join(map(str, launch.grid)))


def read(folder, *lines):
    (folder / "log").write_bytes(b"".join(lines))
    return trace.read(folder / "log")


def test_a_missing_log_is_an_empty_trace(tmp_path):
    assert trace.read(tmp_path / "log") == Trace()


def test_each_kind_of_line_is_kept_once(tmp_path):
    lines = (
        line("opened"),
        line("map", "/lib/libamdhip64.so.6"),
        line("open", "/data/a b.co"),
        line("miss", "/data/c.co"),
        line("load", "file:///my%20programs/saxpy#offset=8&size=9"),
        line("code-failed", "/bin/saxpy", "hipErrorInvalidDeviceFunction"),
        line("crash", "7", "11", "saxpy"),
        line("unanswered", "ioctl 0x81 on /dev/kfd"),
        line("ioctl", "0x01 on /dev/kfd: 0"),
    )
    assert read(tmp_path, *lines, *lines) == Trace(
        opened=True,
        files=["/lib/libamdhip64.so.6", "/data/a b.co"],
        missed=["/data/c.co"],
        absent={"/data/c.co": 0},
        code_objects=["/my programs/saxpy#offset=8&size=9"],
        load_errors=["/bin/saxpy (hipErrorInvalidDeviceFunction)"],
        processes={"7": Process(name="saxpy", signal=11, has_crashed=True)},
        unanswered=["ioctl 0x81 on /dev/kfd"],
    )


def test_a_module_has_failed_only_if_none_of_its_variants_loaded(tmp_path):
    seen = read(
        tmp_path,
        line("module-failed", "Kernels-gfx90a.hsaco", "hipErrorFileNotFound"),
        line("module", "Kernels-gfx90a-xnack-.hsaco"),
        line("module-failed", "Kernels-gfx90a-xnack+.hsaco", "hipErrorNoBinaryForGpu"),
        line("module-failed", "Library_gfx90a.co", "hipErrorInvalidImage"),
    )
    assert seen.load_errors == ["Library_gfx90a.co (hipErrorInvalidImage)"]


@given(LAUNCHES, st.builds(Launch, NAMES, st.just((64, 1, 128))), st.integers(0, 100))
def test_any_name_comes_back_and_a_cut_last_line_is_dropped(tmp_path, launches, last, length):
    seen = read(tmp_path, *map(launch_line, launches), launch_line(last)[:-1][:length])
    assert seen.launches == launches
    assert seen.kernels == Counter(launch.name for launch in launches)


@given(st.lists(st.binary() | st.sampled_from([b"launch", b"load", b"\t", b"\n", b"1,", b"\\"])))
def test_damage_costs_no_later_line(tmp_path, pieces):
    launch = Launch("saxpy", (1, 2, 3))
    assert read(tmp_path, *pieces, b"\n", launch_line(launch)).launches[-1] == launch
