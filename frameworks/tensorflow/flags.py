"""The options of TensorFlow's tasks."""

from functools import partial

from rocmports.api import BadInput, options


def _target(text: str) -> str:
    if not text.removeprefix("-").startswith(("//", "@")):
        raise BadInput(f"{text!r} is not a Bazel pattern such as //tensorflow/core/... or -//a:b.")
    return text


TAGS = options.listed("tags", "Add Bazel tags to the suite's tag filter, such as -slow,mine.", str)
TARGET = options.listed(
    "target",
    "Run these Bazel target patterns instead of the suite's. "
    "A leading - excludes one, as in -//a:b.",
    _target,
)
FILTER = options.value(
    "filter", "Run only the test cases that match, as with Bazel's --test_filter.", str, None
)
RUNS = options.value(
    "repeat", "Run each test this many times. Every run must pass.", options.count, None
)
RETRIES = options.value(
    "retries", "Retry a failed test up to this many times.", partial(options.count, least=0), None
)
SLOTS = options.value(
    "tests-per-gpu", "How many tests may share one GPU at a time (default: 1).", options.count, 1
)
BAZEL_ARG = options.repeated(
    "bazel-arg", "Pass an argument to `bazel build` or `bazel test`. Repeatable.", str
)
DISK_CACHE = options.value("disk-cache", "A folder for Bazel's disk cache.", options.path, None)
REMOTE_CACHE = options.value("remote-cache", "The URL of a Bazel remote cache.", str, None)
NO_EXCLUSIONS = options.switch(
    "no-upstream-exclusions", "Also run the tests that AMD's CI leaves out."
)
INSIST = options.switch(
    "insist",
    "Run even where this TensorFlow is known not to support the ROCm release or GPU target.",
)
WHEEL = options.value(
    "wheel", "Use this wheel, as a file or URL, instead of AMD's.", options.file_or_url, None
)
SELF_CONTAINED = options.switch(
    "self-contained", "Pack libtensorflow together with the ROCm libraries that it needs."
)
OPTIONS = (
    *(TAGS, TARGET, FILTER, RUNS, RETRIES, SLOTS, NO_EXCLUSIONS, BAZEL_ARG),
    *(DISK_CACHE, REMOTE_CACHE, INSIST, WHEEL, SELF_CONTAINED),
)
