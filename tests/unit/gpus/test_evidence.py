"""Only a launch of a kernel of the program's own shows that a GPU did the work."""

import json
import os
import random

import pytest

from rocmports.gpus import evidence, hip_log
from rocmports.results.model import Case, Verdict
from tests.helpers.gpu_use import first_kernel
from tests.support import WORKSPACES, eventually, write

LOGS = WORKSPACES / "hip-logs"
LAUNCH = ":3:rocvirtual.cpp :3140: 1234 us: ShaderName : mine\n"
COPY = LAUNCH.replace("mine", "__amd_rocclr_copyBuffer")


@pytest.mark.parametrize("release", ["5.7", "6.4", "7.2"])
@pytest.mark.parametrize("program", ["plain", "graph", "idle", "fillgraph"])
def test_real_logs_in_any_pieces(release, program):
    path, launches = LOGS / f"{release}-{program}.txt", program in ("plain", "graph")
    kernel = first_kernel(path)
    assert kernel in (("_Z4minePi", "mine(int*)") if launches else ("",))
    chance, size = random.Random(1), path.stat().st_size
    for _ in range(20):
        log = hip_log.Log(path)
        for end in (*sorted(chance.choices(range(size + 1), k=9)), size):
            log.read_to(end)
        assert log.end_stretch() == kernel


def test_another_threads_packet_launches_no_recorded_kernel(tmp_path):
    lines = [
        "[pid:7 tid: 0xa] ShaderName : mine",
        "[pid:7 tid: 0xb] ShaderName : __amd_rocclr_copyBuffer",
        "[pid:7 tid: 0xb] SWq=0x1, HWq=0x2, id=1, Dispatch Header = 0xb02",
        "",
    ]
    assert first_kernel(write(tmp_path / "log", "\n".join(lines))) == ""
    lines[-1] = "[pid:7 tid: 0xa] KernargSegmentByteSize = 8\n"
    assert first_kernel(write(tmp_path / "log", "\n".join(lines))) == "mine"


def test_the_heap_is_started_in_the_midst_of_a_launch(tmp_path):
    launch = "[tid: 0xa] KernargSegmentByteSize = 8\n[tid: 0xa] Dispatch Header = 0xb02\n"
    lines = f"[tid: 0xa] ShaderName : mine\n[tid: 0xa] ShaderName : __amd_rocclr_initHeap\n{launch}"
    assert first_kernel(write(tmp_path / "log", lines)) == ""
    assert first_kernel(write(tmp_path / "log", lines + launch)) == "mine"


@pytest.mark.parametrize(
    ("users", "level", "mask"),
    [
        ({}, 5, 0x7FE00088),
        ({"AMD_LOG_LEVEL": "0"}, 5, 0x7FE00088),
        ({"AMD_LOG_LEVEL": "high", "AMD_LOG_MASK": "1"}, 5, 0x7FE00088),
        ({"AMD_LOG_LEVEL": "1"}, 5, 0x7FFFFFFF),
        ({"AMD_LOG_LEVEL": "7", "AMD_LOG_MASK": "0x11"}, 7, 0x7FE00099),
    ],
)
def test_the_users_variables_only_add_to_the_log(users, level, mask):
    assert hip_log.variables(users) == {"AMD_LOG_LEVEL": str(level), "AMD_LOG_MASK": str(mask)}


def recorded(launches, *names, skipped=()):
    cases = [Case(name, "skipped" if name in skipped else "passed") for name in names]
    launches.record_in(verdict := Verdict(cases=cases))
    return [case.used_gpu for case in cases], bool(verdict.gpu_evidence)


def test_a_programs_kernel_is_its_tests_only_if_it_has_one():
    launches = evidence.Launches(programs={"": "", "a": "k", "a/b": "", "//c": "k"})
    names = "a/S.x", "a/S.y", "a/b", "//c::t", "elsewhere"
    assert recorded(launches, *names) == (["program", "program", "no", "yes", "unknown"], True)
    assert recorded(launches, "a", "a/b", skipped=["a"]) == (["yes", "no"], False)


def test_a_kernel_that_cannot_be_placed_makes_no_test_a_no():
    launches = evidence.Launches(programs={"": "k", "a": ""})
    assert recorded(launches, "a") == (["unknown"], True)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def mark(log, test):
    line = json.dumps({"sizes": {log.name: log.stat().st_size}, "test": test})
    append(log.with_name("marks"), f"{line}\n")


def test_a_long_log_takes_little_disk_and_loses_no_later_test(tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "_SECONDS_BETWEEN_READS", 0.01)
    with evidence.watching(tmp_path) as launches:
        log = write(tmp_path / "hip-logs/worker/hip_7")
        for test, line, count in (("busy", LAUNCH, 100_000), ("copies", COPY, 5000)):
            append(log, line * count)
            mark(log, test)
        eventually(lambda: log.stat().st_blocks * 512 <= 3 * hip_log.KEPT)
        append(log, LAUNCH)
        mark(log, "late")
    assert recorded(launches, "busy", "copies", "late") == (["yes", "no", "yes"], True)
    assert not any(tmp_path.iterdir())


def test_what_the_runtime_emptied_from_a_log_is_unknown(tmp_path):
    with evidence.watching(tmp_path) as launches:
        log = write(tmp_path / "hip-logs/worker/hip_7", COPY * 9)
        mark(log, "before")
        log.write_text(COPY)
        for test, line in (("during", ""), ("after", LAUNCH), ("last", COPY)):
            append(log, line)
            mark(log, test)
    assert recorded(launches, "during", "after", "last")[0] == ["unknown", "yes", "no"]


GTEST = f"""\
[----------] Global test environment set-up.
[----------] 3 tests from A/pair<int, int>, where TypeParam = std::pair<int, int>
[ RUN      ] A/pair<int, int>.Gpu
[ RUN      ] A/pair<int, int>.Gpu2
[       OK ] A/pair<int, int>.Gpu2 (0 ms)
{LAUNCH}no line end[       OK ] A/pair<int, int>.Gpu (0 ms)
[ RUN      ] A.Cpu
{COPY}[  FAILED  ] A.Cpu, where GetParam() = 1 (0 ms)
[----------] 1 test from B
{LAUNCH}[ RUN      ] B.Cpu
[       OK ] B.Cpu
[----------] 1 test from C
[ RUN      ] C.Cpu
[       OK ] C.Cpu (0 ms)
[----------] Global test environment tear-down
[  FAILED  ] A.Cpu
"""


@pytest.mark.parametrize(
    ("at_the_end", "by_a_child", "uses"),
    [
        ("", "", ["yes", "no", "fixture", "no"]),
        (LAUNCH, "", ["yes", "fixture", "fixture", "fixture"]),
        ("", LAUNCH, ["yes", "program", "program", "program"]),
    ],
)
@pytest.mark.parametrize("piece", [1, 7, 64, 1 << 20])
def test_gtests_lines_in_any_pieces(tmp_path, monkeypatch, piece, at_the_end, by_a_child, uses):
    monkeypatch.setattr(evidence, "_SECONDS_BETWEEN_READS", 0.001)
    folder, text = write(tmp_path / "hip-logs/t/program", "t").parent, GTEST + at_the_end
    os.mkfifo(folder / "hip_7")
    write(folder / "hip_8", by_a_child)
    with evidence.watching(tmp_path) as launches:
        for start in range(0, len(text), piece):
            append(folder / "ordered_7", text[start : start + piece])
    names = "t/A/pair<int, int>.Gpu", "t/A.Cpu", "t/B.Cpu", "t/C.Cpu"
    assert recorded(launches, *names) == (uses, True)


def test_logs_with_no_kernel_keep_their_start(tmp_path):
    with evidence.watching(tmp_path):
        log = write(tmp_path / "hip-logs/hip_7", COPY * 5000)
    assert log.read_text() == (COPY * 5000)[: hip_log.KEPT]
