"""What `init` makes of Makefiles, on the host. The stand-in for hipcc only marks a library."""

import pytest
import yaml

from tests.support import stand_in_rocm, write

HIPCC = "{rocm}/bin/hipcc"
STAND_IN = r"""
    #!/bin/sh
    for word; do
      case $word in -DUSE_MPI | -lrocfft) echo "ld: cannot find $word" && exit 1 ;; esac
    done
    echo 'const int code __attribute__((section(".hip_fatbin"))) = 1;' | cc -xc -shared - -o "$word"
"""
RULE = "\nlib.so: a.cpp\n\t$(CXX) $(FLAGS) a.cpp -o $@\n"
MACHINES = """
CXX = /absent/CC
ifeq ($(MACHINE),summit)
CXX = nvcc
else ifeq ($(MACHINE),frontier)
CXX = hipcc
else ifeq ($(MACHINE),lumi)
CXX = hipcc -O3
endif
"""


@pytest.fixture
def init(cli, tmp_path):
    """Runs init beside a Makefile, and returns what it printed."""
    rocm = stand_in_rocm(tmp_path / "rocm")
    write(rocm / "bin/hipcc", STAND_IN, executable=True)
    cli.env["ROCMPORTS_ROCM_PATH"] = rocm
    write(cli.cwd / "a.cpp", "#include <hip/hip_runtime.h>")

    def run(makefile, *flags, status=0):
        (cli.cwd / "Makefile").write_text(makefile)
        return " ".join(cli("init", *flags, status=status).text.split())

    return run


def port_in(cli):
    return yaml.safe_load((cli.cwd / "rocm-ports.yaml").read_text())["ports"][0]


def words_in(cli):
    [(make, *words)] = port_in(cli)["build"]["run"]
    assert make == "make"
    return words


CASES = {
    "a plain hipcc": ("CXX = hipcc", []),
    "an absent compiler": ("CXX = $(HOME)/old/hipcc -O2", [f"CXX={HIPCC} -O2"]),
    "no compiler": ("CXX =", [f"CXX={HIPCC}"]),
    "g++ with HIP's flags": ("FLAGS = -x hip", [f"CXX={HIPCC}"]),
    "a prefix in a recipe": (
        "ROCM_ROOT = /absent/rocm-5.6\nlib2.so:\n\t$(ROCM_ROOT)/bin/hipcc a.cpp -o $@",
        ["ROCM_ROOT={rocm}"],
    ),
    "a target's variable": (
        "CXX = hipcc\nKNOWN = gfx906 gfx90a\nCHIP = gfx1102\nFLAGS := --offload-arch=$(CHIP)",
        ["CHIP={gfx}"],
    ),
    "targets among flags": (
        "CXX = hipcc\nFLAGS := -I$(CURDIR)/a --amdgpu-target=gfx803,gfx900\n"
        "FLAGS += -g --offload-arch=gfx906",
        ["FLAGS=-I{build}/a --offload-arch={targets} -g"],
    ),
    "the machine's own target": (
        "CXX = hipcc\nFLAGS = --offload-arch=$(or $(HIP_ARCHITECTURES),native)",
        ["HIP_ARCHITECTURES={gfx}"],
    ),
    "a demand for a target": (
        "ifeq ($(USE_HIP),yes)\nifndef GPU_ARCH\n$(error Set GPU_ARCH)\nendif\n"
        "CXX = hipcc --offload-arch=$(GPU_ARCH)\nendif",
        ["USE_HIP=yes", "GPU_ARCH={gfx}"],
    ),
    "a backend": (
        "CXX = nvcc\nifeq ($(DEBUG),1)\nendif\nifeq (hip,$(BACKEND))\nCXX = hipcc\nendif",
        ["BACKEND=hip"],
    ),
    "a goal": ("cuda:\n\tnvcc a.cpp\nhip:\n\thipcc a.cpp -o lib.so", ["hip"]),
    "a site's MPI": (
        "CXX = /absent/mpicxx\nFLAGS = -DUSE_MPI -DCOMPILED -x hip",
        [f"CXX={HIPCC}", "FLAGS=-DCOMPILED -x hip"],
    ),
    "an included file that make makes": (
        "CXX = hipcc\n.DEFAULT_GOAL = lib.so\n-include .depend\n"
        ".depend: a.cpp\n\ttouch $@\n\t$(MAKE) depend\ndepend:\n\tabsent-tool",
        [],
    ),
}


@pytest.mark.parametrize(("start", "words"), CASES.values(), ids=CASES)
def test_only_what_is_needed_is_passed_to_make(cli, init, start, words):
    said = init(start + RULE)
    assert words_in(cli) == words
    assert "template" not in said and "suites" not in port_in(cli)
    assert {path.name for path in cli.cwd.iterdir()} == {"a.cpp", "Makefile", "rocm-ports.yaml"}
    cli("work.build", "--suite=build")


def test_a_choice_is_the_users_and_their_answer_stays(cli, init):
    said = init(MACHINES + RULE, status=2)
    assert "frontier, lumi" in said and "summit" not in said and "--set MACHINE=frontier" in said
    init(MACHINES + RULE, "--set", "MACHINE=lumi")
    assert words_in(cli) == ["MACHINE=lumi"]


def test_a_variable_that_an_error_asks_for_is_a_question(cli, init):
    makefile = "CXX = hipcc\nifndef SIZE\n$(error SIZE must be set)\nendif" + RULE
    assert "--set SIZE=VALUE" in init(makefile, status=2)
    assert not (cli.cwd / "rocm-ports.yaml").exists()


def test_the_files_that_it_can_include_are_choices(cli, init):
    write(cli.cwd / "config/laptop.mk", "CXX = g++")
    write(cli.cwd / "config/cluster.mk", "CXX = hipcc")
    init("include config/$(SITE).mk" + RULE)
    assert words_in(cli) == ["SITE=cluster"]


def test_a_library_that_the_build_lacks_is_a_package(cli, init):
    assert "template" in init("CXX = hipcc\nFLAGS = -lrocfft" + RULE)
    assert port_in(cli)["packages"] == ["rocfft"]


def test_a_target_that_no_variable_holds_is_named(init):
    assert "replaces its targets: gfx906" in init("lib.so:\n\thipcc --offload-arch=gfx906 -o $@")


@pytest.mark.parametrize(
    ("makefile", "reason"),
    [
        ("lib.so:\n\tg++ a.cpp -o $@", "builds no GPU code"),
        ("a.cpp:\n\thipcc -o $@", "make clean"),
        ("all:\n  spaces", "missing separator"),
    ],
)
def test_what_builds_no_gpu_code_is_a_template(cli, init, makefile, reason):
    said = init(makefile)
    assert "template" in said and reason in said
    assert words_in(cli) == [] and "suites" not in port_in(cli)


def test_hipcc_is_not_forced_on_sources_without_hip(cli, init):
    write(cli.cwd / "a.cpp", "int a;")
    assert "builds no GPU code" in init("CXX = /absent/mpicxx" + RULE)
    assert words_in(cli) == []


def test_with_no_engine_it_is_a_template(cli, init, tmp_path):
    del cli.env["ROCMPORTS_ROCM_PATH"]
    cli.env["PATH"] = tmp_path / "nothing"
    said = init("CXX = hipcc" + RULE, "--set", "A=b c")
    assert "template" in said and "no container engine answers" in said
    assert words_in(cli) == ["A=b c"]
