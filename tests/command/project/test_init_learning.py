"""The options, packages and suites that `init` learns by configuring, and what it asks."""

import os
import shlex

import pytest
import yaml

KERNEL = "/* __global__ void k() {} */"
MODELS = """
    project(stream NONE)
    foreach(model omp cuda hip)
      list(APPEND MODELS ${model})
    endforeach()
    if(NOT DEFINED MODEL)
      message(FATAL_ERROR "MODEL is unspecified")
    elseif(NOT "${MODEL}" IN_LIST MODELS)
      message(FATAL_ERROR "Unknown model ${MODEL}")
    endif()
"""


def test_only_the_hip_switch_and_the_projects_own_tests_are_turned_on(port_for):
    top = """
        project(speech NONE)
        foreach(name SLOW_TESTS SPEECH_FUZZ_TESTS SPEECH_BUILD_TESTS DEBUG_HIP)
          option(${name} "" OFF)
        endforeach()
        add_subdirectory(ml)
        enable_testing()
        foreach(name SLOW_TESTS SPEECH_FUZZ_TESTS SPEECH_BUILD_TESTS ML_BUILD_TESTS)
          if(${name})
            add_test(NAME ${name} COMMAND true)
          endif()
        endforeach()
    """
    library = """
        project(ml NONE)
        function(declare name)
          set(ML_${name} OFF CACHE BOOL "")
        endfunction()
        foreach(name HIP_GRAPHS HIP ROCM VULKAN_RUN_TESTS BUILD_TESTS)
          declare(${name})
        endforeach()
    """
    port = port_for({"CMakeLists.txt": top, "ml/CMakeLists.txt": library})
    assert port["build"] == {"cmake": {"ML_HIP": True, "SPEECH_BUILD_TESTS": True}}
    assert port["suites"] == {"cpu": {"ctest": {}}}


def test_a_switch_for_tests_that_breaks_the_configure_stays_off(cli, port_for):
    top = """
        project(app NONE)
        option(BUILD_TESTS "" OFF)
        if(BUILD_TESTS)
          add_subdirectory(absent)
        endif()
    """
    port = port_for({"CMakeLists.txt": top})
    assert port["build"] == {"cmake": {}} and "suites" not in port
    assert "BUILD_TESTS stays off" in cli.said and "plain template" not in cli.said


def test_hip_replaces_cuda_and_each_way_to_name_the_gpu_gets_ours(port_for):
    top = """
        project(app NONE)
        option(USE_CUDA "" ON)
        if(USE_CUDA)
          message(FATAL_ERROR "nvcc is not there")
        endif()
        option(USE_HIP "" OFF)
        if(USE_HIP)
          set(APP_HIP_ARCHS "gfx906;gfx908" CACHE STRING "")
          if(NOT APP_AMD_ARCH)
            message(FATAL_ERROR "You must specify APP_AMD_ARCH if USE_HIP=ON")
          endif()
          if(NOT DEFINED APP_ROCM_PATH)
            message(FATAL_ERROR "Set APP_ROCM_PATH")
          endif()
        endif()
    """
    options = port_for({"CMakeLists.txt": top})["build"]["cmake"]
    targets = {"APP_HIP_ARCHS": "{targets}", "APP_AMD_ARCH": "{gfx}", "APP_ROCM_PATH": "{rocm}"}
    assert options == {"USE_HIP": True, "USE_CUDA": False, **targets}


def test_a_switch_that_is_tested_before_it_gets_its_default_is_passed(cli, port_for):
    top = """
        project(app NONE)
        if(DEFINED APP_ENABLE_HIP)
          set(has_the_language ON)
        endif()
        option(APP_ENABLE_HIP "" ON)
        if(NOT has_the_language)
          add_subdirectory(absent)
        endif()
    """
    assert port_for({"CMakeLists.txt": top})["build"] == {"cmake": {"APP_ENABLE_HIP": True}}
    assert "plain template" not in cli.said


def test_a_package_that_only_packs_what_cmake_built_gets_the_cmake_port(cli, port_for):
    top = 'project(app NONE)\noption(USE_HIP "" OFF)'
    port = port_for({"CMakeLists.txt": top, "setup.py": "def has_ext_modules(self): return True"})
    assert port["build"] == {"cmake": {"USE_HIP": True}} and "no wheel" in cli.said


def test_a_switch_for_each_gpu_but_the_usual_one(cli, port_for):
    top = """
        project(app NONE)
        option(ARCH_GFX908 "" OFF)
        option(ARCH_GFX90A "" OFF)
        if(NOT ARCH_GFX908 AND NOT ARCH_GFX90A)
          message(FATAL_ERROR "No GPU is chosen")
        endif()
    """
    assert port_for({"CMakeLists.txt": top})["build"] == {"cmake": {"ARCH_{GFX}": True}}
    assert "\ngfx: gfx90a\n" in (cli.cwd / "rocm-ports.yaml").read_text()
    assert "plain template" not in cli.said


def test_only_needed_packages_are_named(cli, port_for):
    top = """
        project(rocSPARSE C)
        find_package(rocfft QUIET)
        find_package(rocprim QUIET)
        if(NOT rocprim_FOUND)
          file(DOWNLOAD file:///absent rocprim.zip STATUS ignored)
        endif()
        add_library(app SHARED app.c)
        target_link_libraries(app rocsolver)
    """
    header = """
        #ifndef APP_H
        #define APP_H
        #include <hipcub/hipcub.hpp>
        #include <rocsparse/generated.h>
        #ifdef WITH_RCCL
        #include <rccl/rccl.h>
        #endif
        #ifdef __CUDACC__
        #include <thrust/sort.h>
        #else
        #include <rocrand/rocrand.h>
        #endif
        #endif
    """
    port = port_for({"CMakeLists.txt": top, "app.c": '#include "app.h"', "app.h": header})
    assert port["packages"] == ["rocprim", "hipcub", "rocrand", "rocsolver"]
    assert "can do without rocfft" in cli.said


def test_a_hip_build_that_fails_never_becomes_one_for_the_cpu(cli, port_for):
    top = """
        project(app NONE)
        option(APP_ENABLE_HIP "" OFF)
        if(APP_ENABLE_HIP)
          find_package(hiprand REQUIRED)
          find_package(hipsparse REQUIRED)
        endif()
    """
    port = port_for({"CMakeLists.txt": top})  # No package can be installed on the host.
    assert port["build"] == {"cmake": {"APP_ENABLE_HIP": True}}
    assert port["packages"] == ["hiprand", "hipsparse"] and "plain template" in cli.said


def test_suites_hold_only_tests_that_can_run(cli, port_for):
    top = """
        project(lib C)
        enable_testing()
        add_executable(test_sort k.c)
        add_test(NAME sort COMMAND test_sort)
        add_executable(test_more EXCLUDE_FROM_ALL k.c)
        add_test(NAME more.1 COMMAND test_more)
    """
    port = port_for({"CMakeLists.txt": top, "k.c": KERNEL})
    ctest = {"arguments": ["-E", r"^(more\.1)$"]}
    assert port["suites"] == {"gpu": {"ctest": ctest, "gpu": True, "emulate": True}}
    assert "bundle" not in port and "more.1" in cli.said


def test_only_tests_that_read_an_absent_file_are_left_out(cli, port_for):
    top = """
        project(lib C)
        enable_testing()
        set(data ${PROJECT_SOURCE_DIR}/data)
        foreach(name plain reads writes)
          add_executable(${name} ${name}.c)
          target_compile_definitions(${name} PRIVATE FILE_PATH="${data}/${name}.bin")
          add_test(NAME ${name} COMMAND ${name})
        endforeach()
        add_test(NAME flag COMMAND plain --model=${data}/large.bin)
        add_test(NAME relative COMMAND plain data/large.bin WORKING_DIRECTORY ${data}/..)
        add_test(NAME present COMMAND reads -m ${data}/small.bin)
        add_test(NAME first COMMAND plain -o ${data}/between.bin)
        add_test(NAME second COMMAND plain -i ${data}/between.bin)
        file(WRITE ${data}/configured.bin "")
        add_custom_command(TARGET plain POST_BUILD COMMAND touch ${data}/built.bin)
        add_test(NAME made COMMAND plain ${data}/configured.bin ${data}/built.bin)
        add_test(NAME refuses COMMAND plain ${data}/large.bin)
        set_tests_properties(refuses PROPERTIES WILL_FAIL ON)
    """
    programs = {"reads.c": 'fopen(FILE_PATH, "r");', "writes.c": 'fopen(FILE_PATH, "w");'}
    port = port_for({"CMakeLists.txt": top, "plain.c": "", "data/small.bin": "", **programs})
    assert port["suites"] == {"cpu": {"ctest": {"arguments": ["-E", "^(reads|flag|relative)$"]}}}
    assert "reads (data/reads.bin)" in cli.said


def test_a_python_package_gets_the_options_of_its_cmake_project(cli, port_for):
    top = """
        project(${SKBUILD_PROJECT_NAME} NONE)
        find_package(Torch REQUIRED)
        set(BACKEND "cpu" CACHE STRING "")
        set_property(CACHE BACKEND PROPERTY STRINGS cpu cuda hip)
        if(BACKEND STREQUAL hip)
          set(BUILD_HIP ON)
        endif()
        if(BUILD_HIP)
        endif()
    """
    described = """
        [build-system]
        requires = ["scikit-build-core"]
        [project]
        name = "Small_Ops"
        optional-dependencies = {test = ["pytest>=8", "einops"]}
    """
    kernel = "#include <hip/hip_runtime.h>\n#include <hipcub/hipcub.hpp>\n#include <ck/ck.hpp>"
    files = {"CMakeLists.txt": top, "pyproject.toml": described, "ops.hip": kernel}
    port = port_for({**files, "tests/test_ops.py": "", "third_party/include/ck/ck.hpp": ""})
    assert (port["id"], port["packages"]) == ("small-ops", ["hipcub"])
    assert port["env"] == {"CMAKE_ARGS": "-DBACKEND=hip"}
    assert port["build"]["requires"] == ["einops"] and "Torch" in cli.said


@pytest.mark.parametrize("given", [[], ["--set", "MODEL=hpi"]])
def test_an_open_question_names_its_choices_and_the_flag(cli, project_of, port_for, given):
    project_of({"CMakeLists.txt": MODELS})
    said = cli("init", *given, status=2).text
    assert "hip, omp, cuda" in said and not (cli.cwd / "rocm-ports.yaml").exists()
    words = shlex.split(said.strip().splitlines()[-1])
    assert words[1:] == ["init", "--set", "MODEL=hip"]
    assert port_for({}, *words[2:])["build"] == {"cmake": {"MODEL": "hip"}}


def test_a_terminal_is_asked_until_it_gives_an_answer_that_works(cli, project_of):
    project_of({"a/CMakeLists.txt": "project(hip NONE)", "b/CMakeLists.txt": MODELS})
    ours, theirs = os.openpty()
    os.write(ours, b"2\nhpi\n\n")  # The last takes the first choice.
    with cli.start("init", stdin=theirs, stdout=theirs) as child:
        assert child.wait(120) == 0, child.stderr.read()
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "Folder [a]: " in shown and "MODEL [hip]: " in shown
    port = yaml.safe_load((cli.cwd / "rocm-ports.yaml").read_text())["ports"][0]
    assert port["build"] == {"cmake": {"MODEL": "hip"}, "folder": "b"}


def test_wrong_answers_are_named(cli, port_for):
    assert "not an option's name" in cli("init", "--set=-DMODEL=hip", status=2).text
    port_for({"CMakeLists.txt": "project(a NONE)"}, "--set", "MODLE=a;b c")
    assert "does not use MODLE" in cli.said
