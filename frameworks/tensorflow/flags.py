"""The options of TensorFlow's tasks."""

from functools import partial

from rocmports.api import BadInput, options


def _target(text: str) -> str:
    if not text.removeprefix("-").startswith(("//", "@")):
        raise BadInput(f"{text!r} is not a Bazel pattern such as //tensorflow/core/... or -//a:b.")
    return text


TAGS = options.listed("tags", "Bazel tags that join the suite's, such as -slow,mine.", str)
TARGET = options.listed("target", "Bazel patterns instead of the suite's; -//x excludes.", _target)
FILTER = options.value("filter", "Only test cases that match: Bazel's --test_filter.", str, None)
RUNS = options.value("repeat", "Run each test this many times.", options.count, None)
RETRIES = options.value(
    "retries", "Retry a failed test this often.", partial(options.count, least=0), None
)
SLOTS = options.value("tests-per-gpu", "Bazel tests that may share one GPU (1).", options.count, 1)
BAZEL_ARG = options.repeated("bazel-arg", "One more argument for Bazel's build or test.", str)
DISK_CACHE = options.value("disk-cache", "A folder for Bazel's disk cache.", options.path, None)
REMOTE_CACHE = options.value("remote-cache", "The URL of a Bazel remote cache.", str, None)
NO_EXCLUSIONS = options.switch("no-upstream-exclusions", "Also run tests that AMD's CI leaves out.")
INSIST = options.switch("insist", "Build a TensorFlow that is known not to work on the release.")
WHEEL = options.value(
    "wheel", "A wheel's file or URL, instead of AMD's.", options.file_or_url, None
)
SELF_CONTAINED = options.switch("self-contained", "Pack libtensorflow with the ROCm that it needs.")
OPTIONS = (
    *(TAGS, TARGET, FILTER, RUNS, RETRIES, SLOTS, NO_EXCLUSIONS, BAZEL_ARG),
    *(DISK_CACHE, REMOTE_CACHE, INSIST, WHEEL, SELF_CONTAINED),
)
