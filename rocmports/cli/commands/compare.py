"""The tasks that show and compare results: report.show, report.diff, qualify and bisect."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from rocmports.cli.commands.run import print_plan
from rocmports.cli.task import Invocation, Task, print_json, task, without
from rocmports.config import options as o
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan.port import Entry
from rocmports.rocm.versions import release_name
from rocmports.run.flags import COMPARISON, FAIL_ON, THRESHOLD, run_options
from rocmports.text import abridged, words

if TYPE_CHECKING:
    from rocmports.compare.bisect import Bisection

PORT = o.positional(
    "port",
    "The ports to run, such as tf (default: your own, or else all).",
    lambda text: words(text.lower()),
)
PORT.required = False
RECHECKS = o.value(
    "rechecks",
    "How many times to rerun a regressed suite, to find flaky tests (default: 2).",
    partial(o.count, least=0),
    2,
)
GOOD = o.value("good", "A release on which the test passes.", release_name, "")
BAD = o.value("bad", "A later release on which the test fails.", release_name, "")
GOOD_REF = o.flag_only(o.value("good-ref", "A commit at which the test passes.", o.git_ref, ""))
BAD_REF = o.flag_only(o.value("bad-ref", "A later commit at which the test fails.", o.git_ref, ""))
METRIC = o.flag_only(
    o.value("metric", "Find where this metric got worse, instead of where a test failed.", str, "")
)
AMONG = o.listed("among", "Between --good and --bad, search only these releases.", release_name)
NIGHTLIES = o.switch("nightlies", "Search AMD's nightlies too.")
_OLD = o.positional(
    "old",
    "The earlier results: a run folder, a JUnit file, or a folder of JUnit files.",
    o.existing,
)
_NEW = o.positional("new", "The later results, in any of the same forms.", o.existing)
_RUN = o.positional("run", "The run folder (default: the latest in runs/).", o.existing)
_RUN.required = False
_MARKDOWN = o.switch("markdown", "Print Markdown, as for GitHub's step summary.")
_REPORT = o.value(
    "report", "Write report.html, summary.md and junit.xml in this folder.", o.path, None
)


def tasks(ports: Sequence[Entry]) -> list[Task]:
    shared = without(run_options(ports), Settings.incremental, Settings.shard)
    searching = without(shared, Settings.baseline, FAIL_ON)

    @task("qualify", PORT, RECHECKS, *shared)
    def qualify(invocation: Invocation) -> int:
        """Test one source on several ROCm releases, and show what each release changed."""
        from rocmports.cli.run_output import conclude
        from rocmports.compare.qualify import comparable, qualify

        settings = invocation.settings
        selection = invocation.select_named(settings[PORT] or ())
        if settings.dry_run:
            return print_plan(invocation, comparable(selection))
        run = qualify(selection, invocation.progress, settings[RECHECKS])
        return conclude(invocation, run)

    ends = GOOD, BAD, GOOD_REF, BAD_REF

    @task("bisect", PORT, *ends, METRIC, AMONG, NIGHTLIES, *searching)
    def bisect(invocation: Invocation) -> int:
        """Find the first release or commit that fails a test, or that worsens a metric."""
        settings = invocation.settings
        if settings[GOOD_REF] or settings[BAD_REF]:
            _refuse(settings, ("good", "bad", "among", "nightlies"), "--good-ref and --bad-ref")
            return _bisect_commits(invocation)
        _refuse(settings, ("rocm", "image", "rocm-path"), "--good and --bad")
        return _bisect_releases(invocation)

    return [qualify, bisect, show, compare]


def _refuse(settings: Settings, names: Sequence[str], ends: str) -> None:
    if given := [name for name in names if name in settings.flags]:
        raise BadInput(f"--{given[0]} does not go with {ends}. Search releases, or else commits.")


def _bisect_releases(invocation: Invocation) -> int:
    from rocmports.compare.bisect_releases import between, bisect, candidates

    settings, progress = invocation.settings, invocation.progress
    selection = invocation.select_named(settings[PORT] or ()).but(image=None, rocm_path=None)
    selection = between(selection, settings[GOOD], settings[BAD])
    names = candidates(selection.settings, settings[AMONG], settings[NIGHTLIES], progress)
    invocation.terminal.say(f"Searching {len(names)} releases: {abridged(names)}")
    if settings.dry_run:
        return print_plan(invocation, selection)
    return _conclude(invocation, bisect(selection, names, progress, settings[METRIC]), "release")


def _bisect_commits(invocation: Invocation) -> int:
    from rocmports.compare.bisect_commits import at_bad_end, bisect_commits

    settings, progress = invocation.settings, invocation.progress
    good, bad = settings[GOOD_REF], settings[BAD_REF]
    selection = at_bad_end(invocation.select_named(settings[PORT] or ()), good, bad)
    if settings.dry_run:
        return print_plan(invocation, selection)
    found = bisect_commits(selection, good, bad, progress, settings[METRIC])
    return _conclude(invocation, found, "commit")


def _conclude(invocation: Invocation, found: "Bisection", kind: str) -> int:
    from rocmports.results.report import shell

    say, bad = invocation.terminal.say, found.trials[found.suspects[-1]]
    say(f"\nThe last good {kind} is {found.last_good}.")
    if found.first_bad:
        say(f"The first bad {kind} is {found.first_bad}.", "bold")
    else:
        say(f"The first bad {kind} is one of {abridged(found.suspects)}.", "bold")
        say(f"Only {found.suspects[-1]} of those could be tested.")
    if found.subject:
        say(f"  commit: {found.subject}")
    say(f"  report: {bad.run_dir}/report.html\n  repeat: {shell(bad.command)}")
    if invocation.settings.json:
        print_json(
            {
                "last_good": found.last_good,
                "first_bad": found.first_bad,
                "suspects": found.suspects,
                "trials": [{kind: name, **asdict(trial)} for name, trial in found.trials.items()],
            }
        )
    return found.status


@task("report.show", _RUN, _MARKDOWN, Settings.out, Settings.json)
def show(invocation: Invocation) -> int:
    """Print the results of an earlier run."""
    from rocmports.results import conclusion, record, report
    from rocmports.run import run_folder

    settings = invocation.settings
    run = run_folder.load(settings[_RUN], settings)
    ended = conclusion.load(run.folder) or conclusion.of(run.record, run.comparison)
    if settings.json:
        changes = run.comparison.plain() if run.comparison else {}
        found = {"run_dir": run.folder, "status": ended.status, **record.plain(run.record)}
        print_json(found | changes)
    elif settings[_MARKDOWN]:
        print(report.markdown(run.folder, run.record, run.comparison, ended))
    else:
        from rocmports.cli.run_output import print_run

        print_run(invocation, run)
        if ended.status and ended.is_final:
            verdict = f"Verdict: {ended.verdict}, with exit status {ended.status}. {ended.reason}"
            invocation.terminal.say(verdict.strip(), "bold red")
    return 0


@task("report.diff", _OLD, _NEW, *COMPARISON, _REPORT, _MARKDOWN, Settings.json)
def compare(invocation: Invocation) -> int:
    """Show what regressed, was fixed, vanished, was added or slowed between two sets of results."""
    from rocmports.results import report
    from rocmports.run import baseline

    settings = invocation.settings
    new = baseline.compare_paths(
        settings[_OLD], settings[_NEW], settings[THRESHOLD], settings[_REPORT], settings[FAIL_ON]
    )
    assert new.comparison
    if settings.json:
        print_json(new.comparison.plain())
    elif settings[_MARKDOWN]:
        print(report.markdown(new.folder, new.record, new.comparison))
    else:
        from rocmports.cli.run_output import show_comparison

        show_comparison(invocation.terminal, new.comparison)
    return new.status
