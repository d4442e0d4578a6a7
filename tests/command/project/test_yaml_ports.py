"""Ports that the settings file spells out."""

import shutil

import pytest

from tests.helpers.yaml_ports import cases, with_port
from tests.support import BIN, REPOSITORY, commit, outcomes, write

CMAKE = """
    cmake_minimum_required(VERSION 3.21)
    project(mine C)
    add_executable(main main.c)
    target_compile_definitions(main PRIVATE STATUS=${STATUS})
    enable_testing()
    add_test(NAME ends-well COMMAND main)
    add_test(NAME always COMMAND true)
"""
AS_YAML = """
    packages: [libnuma-dev]
    build: {cmake: {MODEL: hip}}
    suites:
      unit: {ctest: {}}
      triad: {run: ["{build}/scale", gpu], gpu: true, expect: "= 42"}
    bundle: {programs: [scale]}
"""
AS_PYTHON = """
    from pathlib import Path

    from rocmports.api import Offer, Port, Suite, bundle, cmake_build, find_built
    from rocmports.api import run_ctest, run_program

    def build(job):
        return cmake_build(job, options={"MODEL": "hip"})

    def triad(job):
        built = build(job)
        argv = (built.folder, "/scale"), "gpu"
        yield run_program(job, *argv, needs=[built.step], cwd=built.folder, gpus=1, expect="= 42")

    def found(job):
        step = find_built(job, build(job), "scale")
        return bundle.Contents(programs=(step.outputs[0] / "scale",)), step

    def audit(job):
        contents, step = found(job)
        yield bundle.audit(job, contents, needs=[step])

    def run(job, program, step):
        place = {"cwd": build(job).folder, "workspace": job.workspace}
        return job.command("run", program, "gpu", needs=[step], **place)

    def pack(job):
        contents, step = found(job)
        commands = [run(job, *contents.programs, step)]
        return bundle.pack(job, contents, needs=[step], commands=commands)

    def rehearse(job):
        (contents, step), unpacked = found(job), bundle.unpack(job, pack(job))
        original = run(job, *contents.programs, step)
        bundled = run(job, unpacked.outputs[0] / "bin/scale", unpacked)
        commands = {"original": original, "bundled": bundled}
        return bundle.rehearse(job, pack(job), unpacked, **commands, name="triad")

    PORT = Port(
        id="mine",
        offer=lambda release: Offer(folder=Path(__file__).parent),
        image=lambda job: job.layer(["libnuma-dev"]),
        suites={
            "audit": Suite(audit),
            "unit": Suite(lambda job: [run_ctest(job, build(job))]),
            "triad": Suite(triad, gpu=True),
            "bundle": Suite(lambda job: [pack(job)]),
            "rehearse": Suite(rehearse),
        },
    )
"""


def planned(cli, *argv):
    return cli.json(*argv, "--dry-run")


def test_yaml_and_python_give_the_same_plan(cli):
    shutil.copytree(REPOSITORY / "examples/scale", cli.cwd, dirs_exist_ok=True)
    del with_port(cli, AS_YAML).env["ROCMPORTS_ROCM_PATH"]
    of_yaml = planned(cli, "mine.test", "--rocm=7.2-debian")
    write(cli.cwd / "port.py", AS_PYTHON)
    write(cli.cwd / "rocm-ports.yaml", "ports: [port.py]")
    assert planned(cli, "mine.test", "--rocm=7.2-debian") == of_yaml
    assert len(of_yaml["cells"]) == 5 and len(of_yaml["steps"]) > 15


def test_cmake_and_ctest_follow_each_edit(cli):
    port = "build: {cmake: {STATUS: 0}}\nsuites: {unit: {ctest: {}}}"
    with_port(cli, port, **{"CMakeLists.txt": CMAKE, "main.c": "int main() { return STATUS; }"})
    cells = cli.cells("mine.test", status=1)
    assert cases(cells["unit"]) == {"ends-well": "passed", "always": "passed"}
    assert "GPU code" in cells["audit"]["reason"]
    cli("mine.test", "--suite=unit")
    ran = [step["name"] for step in cli.record()["steps"] if step["outcome"] == "passed"]
    assert not any("build" in name or "configure" in name for name in ran)
    write(cli.cwd / "main.c", "int main() { return !STATUS; }")
    assert cases(cli.cells("mine.test", "--suite=unit", status=1)["unit"])["ends-well"] == "failed"


@pytest.mark.parametrize(
    ("lines", "compiler"),
    [("project(a CXX)\nfind_package(hip)", True), ("project(a\n LANGUAGES CXX HIP)", False)],
)
def test_hipcc_compiles_a_project_that_does_not_enable_the_language(cli, lines, compiler):
    options = "{A: '{targets}', B: '-x{targets}'}"
    with_port(cli, f"build: {{cmake: {options}}}", **{"CMakeLists.txt": lines})
    steps = planned(cli, "mine.build", "--gfx=gfx942,gfx1100")["steps"]
    argv = next(step["before"][0] for step in steps if "before" in step)
    assert any(word.startswith("-DCMAKE_CXX_COMPILER=") for word in argv) == compiler
    assert {"-DA=gfx1100;gfx942", "-DB=-xgfx1100,gfx942"} < set(argv)


def test_a_builds_time_limit_covers_configuring(cli):
    lists = "project(a NONE)\nexecute_process(COMMAND sleep 20)"
    with_port(cli, "build: {cmake: {}, timeout: 1s}", **{"CMakeLists.txt": lists})
    assert "timed out" in cli.cells("mine.build", status=1)["audit"]["reason"]


def test_commands_never_build_on_what_an_earlier_try_left(cli):
    port = """
        build: {run: [[mkdir, made], [sh, build.sh, "{gfx}"]]}
        suites: {shows: {run: [cat, made/file], expect: "^gfx942 gfx942$"}}
    """
    with_port(cli, port, **{"build.sh": 'echo "$1 $PYTORCH_ROCM_ARCH" >made/file'})
    flags = "mine.test", "--suite=shows"
    assert outcomes(cli.cells(*flags)) == {"shows": "passed"}
    assert not (cli.cwd / "made").exists()
    next(cli.cwd.parent.glob("cache/builds/*/*/build/made/file")).unlink()
    assert outcomes(cli.cells(*flags)) == {"shows": "passed"}
    write(cli.cwd / "build.sh", "true")
    assert outcomes(cli.cells(*flags, status=1)) == {"shows": "failed"}
    write(cli.cwd / "build.sh", "test -e tried || { touch tried; exit 1; }")
    for _ in range(2):
        assert outcomes(cli.cells(*flags, status=1)) == {"shows": "blocked"}


def test_variables_patches_metrics_limits_and_pytest(cli):
    port = """
        patches: [fix.patch]
        env: {WHO: "a b; $c"}
        suites:
          fast:
            run: [sh, bench.sh]
            env: {WHERE: "{out}"}
            expect: '^a b; \\$c fixed$'
            metrics: {rate: {pattern: 'rate (\\S+)', unit: MB/s, better: higher}}
          silent: {run: ["true"], metrics: {rate: {pattern: '(\\d+)', better: lower}}}
          placed: {run: [pwd], cwd: "{gfx}", expect: "source[^/]*/gfx942$"}
          slow: {run: [sleep, "60"], timeout: 1s}
          unasked: {run: ["false"], default: false}
          python: {pytest: [test_it.py]}
    """
    script = 'test -d "$WHERE" && echo "$WHO broken"; echo rate 1.5; echo rate 2e1\n'
    fixed = script.replace("broken", "fixed")
    patch = f"--- a/bench.sh\n+++ b/bench.sh\n@@ -1 +1 @@\n-{script}+{fixed}"
    tests = "def test_good(): pass\ndef test_bad(): assert False\n"
    with_port(cli, port, **{"bench.sh": script, "fix.patch": patch, "test_it.py": tests})
    write(cli.cwd / "gfx942/data.txt")
    cells = cli.cells("mine.test", f"--env=PATH={BIN}:/usr/bin:/bin", status=1)
    assert outcomes(cells) == {
        **dict.fromkeys(("fast", "placed"), "passed"),
        **dict.fromkeys(("silent", "slow", "python"), "failed"),
    }
    (metric,) = cells["fast"]["metrics"]
    assert metric == {"name": "rate", "values": [1.5, 20], "unit": "MB/s", "higher_is_better": True}
    assert "no number for the metric rate" in cells["silent"]["reason"]
    assert cases(cells["python"]) == {"test_it.test_good": "passed", "test_it.test_bad": "failed"}


def test_a_program_that_is_named_must_exist(cli):
    port = """
        build: {run: [[sh, -c, "mkdir a b; cp /bin/true a/tool; cp /bin/true b/tool"]]}
        suites:
          absent: {gtest: [tol]}
          twice: {gtest: [tool]}
          other: {gtest: [a/tool]}
    """
    cells = with_port(cli, port).cells("mine.test", "--suite=absent,twice,other", status=1)
    assert "made no tol. Its programs and libraries are: tool" in cells["absent"]["reason"]
    assert "both a/tool and b/tool" in cells["twice"]["reason"]
    assert "has no gtest program tool" in cells["other"]["reason"]


def test_commands_that_name_no_port_run_only_the_users(cli):
    def ports(*argv):
        return {cell["id"].partition("/")[0] for cell in planned(cli, *argv)["cells"]}

    del with_port(cli, "suites: {a: {run: ['true']}}").env["ROCMPORTS_ROCM_PATH"]
    assert ports("run") == ports("run", "--select=*/7.2") == ports("matrix.export") == {"mine"}
    assert ports("qualify", "--rocm=7.0,7.2") == {"mine"}
    assert ports("run", "--port=tf") == ports("run", "--select=tf") == {"tf"}
    shutil.copy(REPOSITORY / "examples/saxpy/saxpy.py", cli.cwd)
    write(cli.cwd / "rocm-ports.yaml", "ports: [saxpy.py]")
    assert ports("run") == {"saxpy"}


def test_a_ref_is_taken_from_the_ports_own_folder(cli):
    with_port(cli, "suites: {a: {run: [sh, test.sh]}}", **{"test.sh": "true"})
    write(commit(cli.cwd) / "test.sh", "false")
    assert outcomes(cli.cells("mine.test", "--ref=main")) == {"a": "passed"}
    assert outcomes(cli.cells("mine.test", status=1)) == {"a": "failed"}


def test_a_repeat_command_works_where_the_settings_file_names_other_cells(cli):
    with_port(cli, "suites: {a: {run: [sh, -c, 'true']}, b: {run: [sh, -c, 'false']}}")
    with (cli.cwd / "rocm-ports.yaml").open("a") as file:
        file.write("\nrocm: 6.4\nsuite: a\n")
    cli("mine.test", "--rocm=7.2", "--suite=b", status=1)
    (failed,) = cli.record()["cells"]
    assert cli.cells(*failed["repeat"][1:], status=1)["b"]["id"] == failed["id"]


def test_a_repeat_command_works_in_a_colleagues_checkout(cli, tmp_path):
    with_port(cli, "suites: {a: {run: [sh, test.sh]}}", **{"sub/test.sh": "false"})
    write(commit(cli.cwd) / "deep/file")
    top, cli.cwd = cli.cwd, cli.cwd / "deep"
    commit(top)
    done = cli("mine.test", "--source=../sub", "--jobs=1", f"--out={tmp_path}", status=1)
    assert "in the project's folder deep" in done.stdout
    cli.cwd = tmp_path
    program, *arguments = cli.record()["cells"][0]["repeat"]
    assert program == "rocm-ports" and not any(str(top) in word for word in arguments)
    cli.cwd = top.rename(tmp_path / "theirs") / "deep"
    assert "status 1" in cli.cells(*arguments, status=1)["a"]["reason"]


@pytest.mark.parametrize(
    ("commands", "kept_for"),
    [("", [["gpu"]]), (", commands: [[scale, -n, '2'], [scale, -d]]", [["-n", "2"], ["-d"]])],
)
def test_keep_used_rehearses_the_ports_commands_and_the_users(cli, commands, kept_for):
    shutil.copytree(REPOSITORY / "examples/scale", cli.cwd, dirs_exist_ok=True)
    del with_port(cli, AS_YAML.replace("[scale]", f"[scale]{commands}")).env["ROCMPORTS_ROCM_PATH"]
    flags = "--rocm=7.2-debian", "--suite=bundle", "--keep-used", "--keep-for=scale more"
    steps = planned(cli, "mine.bundle", *flags)["steps"]
    for name, place in (("see what is used", "/scale"), ("what is left", "/unpacked/bin/scale")):
        runs = [step["argv"] for step in steps if name in step["name"]]
        assert sorted(argv[1:] for argv in runs) == sorted([*kept_for, ["more"]])
        assert all(argv[0].endswith(place) for argv in runs)


def test_the_jax_example_is_emulated_over_the_shared_maths_libraries(cli):
    shutil.copytree(REPOSITORY / "examples/jax", cli.cwd, dirs_exist_ok=True)
    plan = cli.json("jax.test", "--dry-run")
    assert [cell["id"].rpartition("/")[2] for cell in plan["cells"]] == ["audit", "numerics"]
    steps = {step["name"]: step for step in plan["steps"]}
    assert "rocm-7.2-debian-maths-image" in steps["jax/7.2-debian/image"]["needs"]
    tests = steps["jax/7.2-debian/gfx1100/numerics"]
    assert (tests["emulated_gpus"], tests["env"]["JAX_PLATFORMS"]) == (["gfx1100"], "rocm")


def test_an_options_name_may_hold_the_target_in_either_case(cli):
    port = """
        build: {cmake: {"ARCH_{GFX}": ON, "{gfx}_tuned:BOOL": ON}}
        suites: {shows: {run: [cat, chosen], expect: "^ON,,ON,$"}}
    """
    lists = """
        project(a NONE)
        file(WRITE ${CMAKE_BINARY_DIR}/chosen
          "${ARCH_GFX90A},${ARCH_GFX942},${gfx90a_tuned},${gfx942_tuned}")
    """
    with_port(cli, port, **{"CMakeLists.txt": lists})
    run = cli.json("mine.test", "--suite=shows", "--gfx=gfx90a:xnack+,gfx942", status=1)
    assert [cell["outcome"] for cell in run["cells"]] == ["passed", "failed"]


@pytest.mark.parametrize("from_the_port", [True, False])
def test_the_users_cmake_args_follow_ours(cli, from_the_port):
    port = """
        build: {run: [[sh, -c, 'echo "$CMAKE_ARGS" >given']]}
        suites: {shows: {run: [cat, given], expect: "^-DGPU_TARGETS=gfx942 .* -DBACKEND=hip$"}}
    """
    with_port(cli, port + "    env: {CMAKE_ARGS: -DBACKEND=hip}" * from_the_port)
    flags = [] if from_the_port else ["--env=CMAKE_ARGS=-DBACKEND=hip"]
    assert outcomes(cli.cells("mine.test", "--suite=shows", *flags)) == {"shows": "passed"}


def test_a_rejected_line_fails_a_program_that_exits_well(cli):
    port = """
        suites:
          right: {run: [echo, no FAIL], reject: ^FAIL}
          wrong: {run: [echo, FAIL], reject: ^FAIL}
    """
    cells = with_port(cli, port).cells("mine.test", status=1)
    assert outcomes(cells) == {"right": "passed", "wrong": "failed"}
    assert "printed a match of reject: ^FAIL" in cells["wrong"]["reason"]
