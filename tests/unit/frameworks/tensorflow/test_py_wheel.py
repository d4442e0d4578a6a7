"""`py-wheel`: reading BUILD files, choosing targets, and running each as Bazel would."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frameworks.tensorflow import filters
from frameworks.tensorflow.checkout import Checkout
from frameworks.tensorflow.py_wheel import selection, suite, targets
from rocmports.api import Case, Failed, Output, Settings
from tests.support import WORKSPACES, write

TREE = WORKSPACES / "tf-python-tests"
MATH = "//tensorflow/python/kernel_tests/math_ops"


def job(*tests, **flags):
    texts = {name.replace("_", "-"): [text] for name, text in flags.items()}
    return SimpleNamespace(settings=Settings(texts), tests=tests)


def read(folder, text):
    write(folder / "a/BUILD", text)
    return list(targets.read(folder, "//a/..."))


@pytest.mark.parametrize(
    ("asked", "chosen", "skipped"),
    [
        (job(), "matmul_op newer_op conv_ops squares", "puzzling_op hanging_op"),
        (job(tags="-optonly"), "newer_op conv_ops squares", "puzzling_op hanging_op"),
        (
            job(tags="cuda-only", target=f"{MATH}:all"),
            "matmul_op newer_op cudnn_op hanging_op",
            "puzzling_op",
        ),
        (job(target=f"-{MATH}/..."), "conv_ops squares", ""),
        (job(target=f"{MATH}:newer_op_test"), "newer_op", ""),
        (
            job(no_upstream_exclusions="1", tags="-no_pip,-optonly"),
            "newer_op hanging_op conv_ops",
            "puzzling_op",
        ),
        (
            job(f"{MATH}:tedious_op_test_gpu", f"{MATH}:hanging_op_test_gpu::A.b"),
            "hanging_op tedious_op",
            "",
        ),
        (job("MatMul"), "", ""),
    ],
)
def test_targets_are_chosen_as_bazel_would(asked, chosen, skipped):
    def short(labels):
        return [label.rpartition(":")[2].partition("_test")[0] for label in labels]

    found, others = selection.choose(asked, TREE, filters.spec("py", Checkout(TREE)))
    assert short(target.label for target in found) == chosen.split()
    assert short(case.name for case in others) == skipped.split()
    assert all(case.outcome == "skipped" for case in others)


@pytest.mark.parametrize("wrong", [f"{MATH}:matmull_op_test", "//tensorflow/none/..."])
def test_a_target_that_matches_nothing_fails_beside_one_that_does(wrong):
    asked = job()
    asked.settings = Settings({"target": [f"{MATH}:newer_op_test", wrong]})
    found, others = selection.choose(asked, TREE, filters.spec("py", Checkout(TREE)))
    assert len(found) == 1 and [(c.name, c.outcome) for c in others] == [(wrong, "failed")]


def test_what_the_macros_add(tmp_path):
    macros = "tensorflow/compiler/tests/build_defs.bzl"
    write(tmp_path / macros, (TREE / macros).read_text())
    text = """
        TAGS = if_google(["inside"]) + if_oss(["outside"])
        TAGS += tf_cuda_tests_tags()
        tf_py_test(name = "plain", tags = TAGS, args = ["-a 'b c'"], flaky = 1, main = "//m:n.py")
        tf_xla_py_test(name = "x", use_xla_device = False, deps = ["//p:is_mlir_bridge_test_true"])
        [gpu_py_test(name = "{}{}".format(k, v), size = "large") for k, v in {"g": 1}.items()]
    """
    plain, xla, gpu = read(tmp_path, text)
    assert (plain.label, plain.main, plain.flaky) == ("//a:plain", "m/n.py", True)
    assert (plain.args, plain.tags[:2]) == (["-a", "b c"], ["outside", "gpu"])
    assert (xla.label, xla.switches) == ("//a:x_gpu_mlir_bridge_test", ["is_mlir_bridge_test_true"])
    assert xla.args == ["--test_device=GPU", "--types=DT_FLOAT,DT_INT32"]
    assert (gpu.label, gpu.main, gpu.timeout) == ("//a:g1_gpu", "a/g1.py", 2)


@pytest.mark.parametrize(
    ("text", "name", "outcome"),
    [
        ('cuda_py_tests(name = "t", srcs = ["a.py"])', "t", "skipped"),
        ('cuda_py_test(name = "t", args = ["$(location :d)"])', "t", "skipped"),
        ('T = []\nT.append("no_gpu")\ncuda_py_test(name = "t", tags = T)', "t", "skipped"),
        ('cuda_py_test(name = "t", tags = open("/"))', "t", "skipped"),
        ('n = "t"\n[cuda_py_test(name = n) for n in glob(["*"])]', "line 2", "skipped"),
        ('tf_xla_py_test(name = "t")', "t", "skipped"),
        ('cuda_py_test(name = "t"', "BUILD", "failed"),
    ],
)
def test_a_rule_that_cannot_be_read_is_reported(tmp_path, text, name, outcome):
    assert [(case.name, case.outcome) for case in read(tmp_path, text)] == [
        (f"//a:{name}", outcome)
    ]


EXPRESSIONS = st.recursive(
    st.sampled_from(['"gpu"', '"%s"', "1", "None", "x", "y", "[]", "tf_gpu_tests_tags()"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({} + {})",
                "({} % {})",
                "[{}, {}]",
                "{{{}: {}}}",
                "[{} for x in {}]",
                "({}).format({})",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(EXPRESSIONS, st.sampled_from(["tags", "size", "main", "env", "args"]), EXPRESSIONS)
def test_any_rule_gives_one_target_or_one_case(tmp_path, variable, attribute, value):
    (found,) = read(tmp_path, f'y = {variable}\ncuda_py_test(name = "t", {attribute} = {value})')
    assert found.name == "//a:t" if isinstance(found, Case) else found.label == "//a:t_gpu"


def test_named_cases_become_each_targets_filter():
    (target,) = (
        t for t in targets.read(TREE, MATH) if getattr(t, "main", "").endswith("mul_op_test.py")
    )

    def only(asked):
        return suite._described(asked, target, 1)["env"].get("TESTBRIDGE_TEST_ONLY")

    assert only(job(f"{target.label}::A.b0 (1, 2)", f"{target.label}::A.c")) == "'*A.b0' '*A.c'"
    assert only(job(f"{target.label}::A.c", target.label)) is None
    assert only(job(filter="Product")) == "Product"


PROGRAMS = {
    "crashes": "import os; os.kill(os.getpid(), 9)",
    "hangs": "import time; time.sleep(600)",
    "leaves": "print('[ RUN      ] A.b')",
    "flakes": "import os; os.path.exists('tried') or (open('tried', 'w'), exit(1))",
    "imports_helpers": "from tensorflow.tests import helper; from tensorflow import is_x_test_true",
    "imports_a_switch": "from tensorflow import is_x_test_true",
    "imports_a_base": "from tensorflow.kernel_tests.base import NEW",
    "imports_xla": "from xla.a import b; from local_xla.xla.a import b as c; assert b is c",
}


def test_each_target_has_its_own_process_and_verdict(tmp_path):
    tree, out = tmp_path / "tree", tmp_path / "out"
    write(tmp_path / "wheel/tensorflow/__init__.py")
    write(tree / "tensorflow/__init__.py", "raise ImportError")
    write(tree / "tensorflow/tests/helper.py")
    write(tree / "tensorflow/is_x_test_true.py")
    write(tmp_path / "wheel/tensorflow/kernel_tests/base.py")
    write(tree / "tensorflow/kernel_tests/base.py", "NEW = 1")
    write(tmp_path / "wheel/tensorflow/compiler/xla/a/b.py")
    described = [
        {
            "label": name,
            "argv": [write(tree / f"{name}.py", text).name, "is_x_test_true" * ("helpers" in name)],
            "seconds": 0.1 if name == "hangs" else 600,
            "attempts": 1 + (name == "flakes"),
            "env": {},
            "logs": name,
        }
        for name, text in PROGRAMS.items()
    ]
    request = {"targets": described, "runs": 1, "gpus": 1, "tests_per_gpu": 2}
    write(out / "request.json", json.dumps(request))
    argv = [sys.executable, suite._SCRIPTS / "run_targets.py", tree, out]
    status = subprocess.call(argv, env={**os.environ, "PYTHONPATH": tmp_path / "wheel"})
    verdict = suite._verdict((), [*PROGRAMS, "lost"], [], True, Output(status, out / "log", out))
    assert status == 1
    assert {c.name: (c.outcome, c.message.partition(" after")[0]) for c in verdict.cases} == {
        "crashes": ("failed", "crashed"),
        "hangs": ("failed", "timed out"),
        "leaves": ("failed", "exited in the middle of A.b"),
        "flakes": ("flaky", "failed"),
        "imports_helpers": ("passed", ""),
        "imports_a_switch": ("failed", "failed"),
        "imports_a_base": ("passed", ""),
        "imports_xla": ("passed", ""),
        "lost": ("failed", "it never ran"),
    }


def test_no_match_is_a_failure_unless_tests_are_named(tmp_path):
    output = Output(0, tmp_path / "log", tmp_path)
    assert not suite._verdict(["MatMul"], [], [], False, output).cases
    with pytest.raises(Failed, match="no test matches"):
        suite._verdict([], [], [], False, output)
