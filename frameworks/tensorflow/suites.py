"""The suites that Bazel runs, from their data and the user's flags."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.api import GPU_LOG_VARIABLES, OUT, Arg, Job, Step, Unsupported, join, words

from . import events, exclusions, shards
from .bazel import Bazel
from .checkout import Checkout
from .exclusions import Exclusions
from .filters import Spec, merged, spec
from .flags import FILTER, NO_EXCLUSIONS, RETRIES, RUNS, SLOTS, TAGS, TARGET

_SPREADERS = (
    "//tensorflow/tools/ci_build/gpu_build",
    "//build_tools/rocm",
    "//build_tools/ci",
    "//tools/ci_build/gpu_build",
)
"""Where `parallel_gpu_execute` is: in TensorFlow, and in XLA from the newest to the oldest."""
_OWN_HIP_LOG = Path(__file__).with_name("own_hip_log.sh")
_PASSED_ON = (
    *("ROCM_PATH", "LD_LIBRARY_PATH", "ROCR_VISIBLE_DEVICES"),
    *("HSA_OVERRIDE_GFX_VERSION", "HSA_ENABLE_DXG_DETECTION"),
)
_IN_TURN = ("flock", "--close", "/var/lock")
"""The spreader keeps its slots in that folder, and fails a test if another run has taken them."""
_DESPITE_BUILD_ERRORS = ("sh", "-c", '"$@"; status=$?; [ $status = 1 ] || exit $status', "sh")


def _not_in_suite(checkout: Checkout, suite: Spec) -> list[str]:
    folders = (f"//tensorflow/{folder}/..." for folder in suite.exclude)
    return list(filter(checkout.has_folder_of, folders))


def _upstreams_exclusions(job: Job, checkout: Checkout, suite: Spec) -> Exclusions:
    """Return what upstream leaves out. A test that is asked for by name runs regardless."""
    turned_off = job.settings[NO_EXCLUSIONS]
    if turned_off or job.tests:
        return Exclusions()
    found = exclusions.read(checkout, suite.upstream, _not_in_suite(checkout, suite))
    if suite.languages == "py":
        found = replace(found, cases={})
    # Bazel loads all that a negative pattern matches, which a suite of a few rules has no use for.
    return found if suite.targets else replace(found, targets={})


def _own_targets(job: Job) -> bool:
    """Return whether --target replaces the suite's patterns, and does not just narrow them."""
    return any(not pattern.startswith("-") for pattern in job.settings[TARGET])


def patterns(job: Job, checkout: Checkout, suite: Spec, excluded: Exclusions) -> list[str]:
    if job.tests:
        labels = (name.partition(events.SEPARATOR)[0] for name in job.tests)
        found = [_in_tree(label, checkout) for label in labels if label.startswith(("//", "@"))]
        if found:
            return list(dict.fromkeys(found))
    given = [_in_tree(pattern, checkout) for pattern in job.settings[TARGET]]
    if _own_targets(job):
        return given
    found = [
        f"{checkout.xla}//xla/..." if pattern == "XLA" else pattern
        for pattern in suite.targets
        if (checkout.xla if pattern == "XLA" else checkout.has(pattern[2:].removesuffix("/...")))
    ]
    listed = suite.upstream.words(checkout) if suite.suffix else ()
    found += [word for word in listed if word.startswith("//")] or [
        rule + suite.suffix if suite.suffix else checkout.gpu_test(rule)
        for rule in suite.rules
        if checkout.declares(rule, unless_cloned="kernel_tests:conv" not in rule)
    ]
    if not found:
        raise Unsupported("the checkout has none of this suite's tests; name some with --target")
    is_stated = suite.upstream.rc in excluded.targets.values() and not checkout.classic
    ours = [] if is_stated else _not_in_suite(checkout, suite)
    left_out = dict.fromkeys([*ours, *excluded.targets])
    return [*found, *(f"-{_in_tree(pattern, checkout)}" for pattern in left_out), *given]


def _in_tree(pattern: str, checkout: Checkout) -> str:
    return pattern.replace("@xla//", f"{checkout.xla or '@xla'}//")


def _selection(job: Job, suite: Spec) -> Iterator[str]:
    """Yield the flags that choose tests, to build or to run."""
    yield "--build_tests_only"
    yield f"--test_tag_filters={merged(words(suite.tags), job.settings[TAGS])}"
    # Even when empty, so that no config's filter is left in force.
    yield f"--test_lang_filters={suite.languages}"
    yield f"--test_size_filters={suite.sizes}"


def _running(job: Job, suite: Spec, excluded: Exclusions, gpus: int) -> Iterator[Arg]:
    settings, factor = job.settings, job.slowdown if gpus else 1
    limits = (str(int(seconds) * factor) for seconds in words(suite.timeouts))
    yield from (f"--test_timeout={','.join(limits)}", "--test_output=errors")
    yield from suite.flags
    # Without this flag, Bazel gives three attempts to the tests that are marked as flaky.
    retries = suite.retries if settings[RETRIES] is None else settings[RETRIES]
    if retries is not None:
        yield f"--flaky_test_attempts={retries + 1}"
    if runs := settings[RUNS]:
        yield f"--runs_per_test={runs}"
    case = job.tests[0].partition(events.SEPARATOR)[2] if len(job.tests) == 1 else ""
    if only := case or settings[FILTER]:
        yield f"--test_filter={only}"
    if excluded.cases:  # Given gtest's syntax in --test_filter, Python's tests would run nothing.
        yield f"--test_env=GTEST_FILTER={excluded.gtest_filter(only or '')}"
    yield from (f"--test_env={name}={value}" for name, value in suite.env.items())
    yield from (f"--test_env={name}" for name in (*_PASSED_ON, *dict(settings.env)))
    # The HIP runtime's log, which is the evidence of GPU work, is written in the step's folder.
    yield from (f"--test_env={name}" for name in GPU_LOG_VARIABLES)
    yield join("--sandbox_writable_path=", OUT)
    if gpus:
        yield join("--test_env=BASH_ENV=", _OWN_HIP_LOG)


def _spread(job: Job, checkout: Checkout, least: int) -> tuple[int, list[str]]:
    """Return how many GPUs the tests take, and the flags that keep them within their slots."""
    slots = job.settings[SLOTS]
    if least != 1:
        return least and max(least, job.gpus), [f"--local_test_jobs={1 if least else job.jobs(2)}"]
    labels = (f"{package}:parallel_gpu_execute" for package in _SPREADERS)
    if not (spreader := next(filter(checkout.declares, labels), None)):
        return 1, [f"--local_test_jobs={slots}"]
    gpus = max(1, job.gpus)
    return gpus, [
        f"--local_test_jobs={gpus * slots}",
        f"--run_under={spreader}",
        f"--test_env=TF_GPU_COUNT={gpus}",
        f"--test_env=TF_TESTS_PER_GPU={slots}",
    ]


def steps(job: Job) -> Iterator[Step]:
    """Analyse, build without holding a GPU, and then test."""
    bazel = Bazel.of(job)
    checkout = bazel.checkout
    suite = spec(job.suite, checkout)
    excluded = _upstreams_exclusions(job, checkout, suite)
    chosen, selection = patterns(job, checkout, suite, excluded), list(_selection(job, suite))
    gpus, spread = _spread(job, checkout, suite.gpus)
    needs = bazel.quick_checks(job.suite, selection, chosen)
    is_narrowed = job.tests or _own_targets(job)
    gib = 0 if is_narrowed else suite.disk_gib // (job.shard.count if job.shard else 1)
    divided = partial(shards.divided, bazel, selection=selection, patterns=chosen)
    if gpus:
        name, argv = f"build {job.suite}", bazel.argv("build", selection, chosen)
        if job.gpus >= gpus:  # The tests that did build must run, and that step names the others.
            argv = [*_DESPITE_BUILD_ERRORS, *argv]
            needs = [
                divided(bazel.run(name, *argv, needs=needs, read=events.checked, disk_gib=gib))
            ]
        else:
            read = partial(events.built_tests, job.tests)
            needs = [divided(bazel.run(name, *argv, needs=needs, read=read, disk_gib=gib))]
            yield from needs
    argv = bazel.argv("test", [*selection, *_running(job, suite, excluded, gpus), *spread], chosen)
    if any(flag.startswith("--run_under") for flag in spread) and not job.image:
        argv = [*_IN_TURN, *argv]
    whole = bool(suite.targets) and not _own_targets(job)
    read = partial(events.tests, checkout.bazel, job.tests, excluded=excluded, whole_suite=whole)
    run = bazel.run(
        job.suite,
        *argv,
        needs=needs,
        gpus=gpus,
        on_wrong_results="aborts",
        read=read,
        disk_gib=0 if gpus else gib,
    )
    review = events.none_of_the_named if job.tests else None
    run = replace(run, read_finished=events.finished, test_outputs=events.test_outputs)
    yield divided(replace(run, review=review))
