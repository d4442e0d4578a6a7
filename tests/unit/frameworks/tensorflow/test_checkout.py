"""What is read from a checkout, in the forms that upstream's files have."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from frameworks.tensorflow import cards, exclusions, filters, scripts
from frameworks.tensorflow.checkout import USER_TOOLS, Checkout
from rocmports.api import Unsupported
from tests.support import write


@pytest.mark.parametrize(
    ("macro", "target"),
    [
        ("py_test(name = name)", "//a:b"),
        ('test_name += "_gpu"', "//a:b_gpu"),
        ('test_name = test_name + "_" + config', "//a:b_gpu"),
    ],
)
def test_a_python_tests_gpu_target(tmp_path, macro, target):
    write(tmp_path / "a/BUILD", 'cuda_py_strict_test(\n    name = "b",\n)')
    write(tmp_path / "tensorflow/tensorflow.bzl", macro)
    assert Checkout(tmp_path).gpu_test("//a:b") == target


@pytest.mark.parametrize(
    ("lines", "pywrap"),
    [
        ("common --repo_env USE_PYWRAP_RULES=False", True),
        ("build:windows --repo_env=USE_PYWRAP_RULES=True", False),
        ("build --repo_env=USE_PYWRAP_RULES=True\nbuild --repo_env=USE_PYWRAP_RULES=", False),
    ],
)
def test_pywrap_is_on_if_the_default_is_any_text(tmp_path, lines, pywrap):
    write(tmp_path / ".bazelrc", lines)
    assert Checkout(tmp_path).pywrap == pywrap


NAMES = st.text("Aa_/.*0", min_size=1, max_size=6)
LABELS = st.sampled_from(["//a/b:c_test", "@xla//xla/a:b_amdgpu_any"])


@given(st.lists(st.tuples(LABELS, NAMES)), st.sampled_from(["{}", '"{}"', "{} # see (this) //a:b"]))
def test_each_listed_case_is_found_with_its_target(cases, form):
    lines = (f"  # {label} \n\n\t{form.format(name)}\n" for label, name in cases)
    script = f"OTHER=(\n  A.b\n)\nEXCLUDED_TESTS=(\n{''.join(lines)})\nbazel test $(echo)\n"
    assert list(exclusions.listed_cases(script)) == cases


def test_targets_that_an_array_leaves_out_count_for_one_gpu_only(tmp_path):
    write(tmp_path / "xla/a/BUILD")
    arrays = (
        'TEST_TARGETS_SGPU=(\n  //xla/...\n  "-//xla/a:b" # Slow\n)\nTEST_TARGETS_MGPU=(-//xla/a:c)'
    )
    write(tmp_path / "ci.sh", arrays)
    found = exclusions.read(Checkout(tmp_path), filters.Upstream(scripts=["ci.sh"]))
    assert found.targets == {"//xla/a:b": "ci.sh"}


def test_a_part_of_a_suite_lists_only_the_exclusions_of_its_targets():
    cases = dict.fromkeys([("//a:b", "S.T"), ("//a:c", "S.U"), ("", "S.V")], "a.sh")
    found = exclusions.Exclusions(cases, {"//d/...": "a.bazelrc"})
    part, whole = (found.skipped(["//a:b_gpu"], whole_suite=whole) for whole in (False, True))
    assert [case.name for case in part] == ["//a:b::S.T"]
    assert [case.name for case in whole] == ["//a:b::S.T", "//a:c::S.U", "S.V", "//d/..."]


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("EXCLUDED_TESTS=()\nmkdir -p /tf\nOTHER=(\n  A.b\n)", []),
        ('EXCLUDED_TESTS=(A.b "C.*")\nEXCLUDED_TESTS+=(D.e) # F.g', ["A.b", "C.*", "D.e"]),
        ("EXCLUDED_TESTS=(A.b)\nEXCLUDED_TESTS=(\n  C.d)", ["C.d"]),
        (
            "EXCLUDED_TESTS=()\nif [[ $1 == asan ]]; then\n  if true; then shift; fi\n"
            "elif [[ $1 == tsan ]]; then\n  EXCLUDED_TESTS+=(\n    Race*\n  )\nfi\n"
            "case $1 in\n  a) EXCLUDED_TESTS+=(B.c) ;;\nesac\nEXCLUDED_TESTS+=(Always.Out)",
            ["Always.Out"],
        ),
        ("if [ $S -ne 0 ]; then N=1; else\n  N=2\nfi\n# if not\nEXCLUDED_TESTS=(A.b)", ["A.b"]),
    ],
)
def test_only_what_is_always_excluded_counts(script, found):
    assert [case for _, case in exclusions.listed_cases(script)] == found


SHELL = [
    "A=(",
    "A+=(",
    ")",
    "if ",
    "fi",
    ";",
    "\n",
    "\\\n",
    "#",
    "$(",
    "$A",
    '"',
    "bazel test ",
    "b",
]


@given(st.lists(st.sampled_from(SHELL)).map("".join))
def test_any_script_gives_only_words(script):
    found = [item for _, item in scripts.array(script, "A")]
    found += [word for command in scripts.bazel_tests(script) for word in command]
    assert all(word.split() == [word] for word in found)


def test_the_filter_is_the_last_of_the_config_behind_the_link(tmp_path):
    rc = write(
        (tmp_path / USER_TOOLS).with_name("gpu.bazelrc"),
        "test:old --test_tag_filters=old\n"
        "test:pycpp_filters --config=old --test_tag_filters=gpu,-requires-gpu:2 --keep_going\n"
        "test:pycpp_filters --build_tag_filters=built\n"
        "test:pycpp --config pycpp_filters -- //tensorflow/...\n"
        "test:xla_cpp_filters --test_tag_filters gpu,-oneapi-only\n",
    )
    (tmp_path / USER_TOOLS).symlink_to(rc.name)
    write(rc.with_name("cpu.bazelrc"), "test:pycpp --test_tag_filters=-gpu")
    found = {name: filters.spec(name, Checkout(tmp_path)).tags for name in ("py", "xla", "cc-cpu")}
    assert found == {"py": "gpu,-requires-gpu:2", "xla": "gpu,-oneapi-only", "cc-cpu": "-gpu"}


def test_a_filter_may_stand_only_in_a_branch_of_the_script(tmp_path):
    write(
        tmp_path / "tensorflow/tools/ci_build/linux/rocm/run_gpu_single.sh",
        "if [ -f /usertools/rocm.bazelrc ]; then\n\tbazel \\\n\t  test --config=pycpp\nelse\n"
        "\tbazel test \\\n\t  -k \\\n\t  --test_tag_filters=gpu,-rocm_multi_gpu \\\n\t  --\nfi\n",
    )
    assert filters.spec("cc", Checkout(tmp_path)).tags == "gpu,-rocm_multi_gpu"


@pytest.mark.parametrize(
    ("lines", "stated"),
    [
        ("T=$($SCRIPT_DIR/rocm_tag_filters.sh),gpu,,-multi_gpu", "-no_gpu,-new,gpu,-multi_gpu"),
        (
            'T="$("${DIR}/rocm_tag_filters.sh")"\nif [[ $1 == asan ]]; then\n  T=$T,-noasan\nfi\n'
            'T="${T},gpu"',
            "-no_gpu,-new,gpu",
        ),
        ('U="$(echo -sm{60,70})"\nT="gpu,${U// /,}"', None),
        ("", None),
    ],
)
def test_xlas_filter_is_put_together_as_its_script_does(tmp_path, lines, stated):
    write(tmp_path / "xla/BUILD")
    folder = tmp_path / "build_tools/rocm"
    write(folder / "rocm_tag_filters.sh", "TAG_FILTERS=(\n    -no_gpu\n    -new\n)\necho $(x)")
    write(folder / "run_xla.sh", f"{lines}\nbazel --bazelrc=a test \\\n  --test_tag_filters=$T\n")
    tags = filters.spec("xla", Checkout(tmp_path)).tags
    if stated:
        assert tags == stated
    else:  # What only a shell could work out is not guessed at.
        assert {"gpu", "-new", "-requires-gpu-intel"} <= set(tags.split(",")) and "$" not in tags


LISTS = [
    "int n() {{ return count(kSupportedGfxVersions); }}\nview kSupportedGfxVersions[]{{{}}};",
    "view kSupportedGfxVersions[] = {{{}}};",
    'bool ok() {{ return supported_gfx_versions().count(v); }}\nset f() {{ return {{"gfx1"}}; }}\n'
    "set supported_gfx_versions() {{\n  return {{{}}};\n}}",
]


@given(
    st.lists(st.from_regex(r"gfx[19][0a]", fullmatch=True), min_size=1),
    st.sampled_from(LISTS),
    st.sampled_from([", ", ',  // "gfx2", {MI25} / MI60\n', ", /* gfx3,\n */"]),
)
def test_each_accepted_card_is_found(names, form, between):
    assert cards.accepted(form.format(between.join(f'"{name}"' for name in names))) == names


def test_a_missing_comma_hides_two_cards_and_no_list_hides_none():
    header = LISTS[1].format('"gfx90a", "gfx1030"  // Navi21\n "gfx1100"')
    cards.require("gfx90a", ["", header], "it", "auto")
    cards.require("gfx1100", ["int kOther[] = {1};"], "it", "auto")
    with pytest.raises(Unsupported, match="it ignores gfx1100; it accepts gfx90a, gfx1030gfx1100"):
        cards.require("gfx1100", ["", header], "it", "auto")
