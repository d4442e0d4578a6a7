"""The tasks that read finished runs: report.show and report.diff."""

from rocmports.cli.task import Invocation, print_json, task
from rocmports.config import options as o
from rocmports.config.settings import Settings
from rocmports.run.flags import COMPARISON, FAIL_ON, THRESHOLD

_OLD = o.positional("old", "A run's folder, a JUnit file, or a folder of JUnit files.", o.existing)
_NEW = o.positional("new", "The same, to compare with OLD.", o.existing)
_RUN = o.positional("run", "The run's folder (the latest in runs/).", o.existing)
_RUN.required = False
_MARKDOWN = o.switch("markdown", "Print Markdown, as for GitHub's step summary.")
_REPORT = o.value(
    "report", "Write report.html, summary.md and junit.xml in this folder.", o.path, None
)


@task("report.show", _RUN, _MARKDOWN, Settings.out, Settings.json)
def show(invocation: Invocation) -> int:
    """Print a run again: report.show [RUN]."""
    from rocmports.results import record, report
    from rocmports.run import run_folder

    settings = invocation.settings
    run = run_folder.load(settings[_RUN], settings)
    if settings.json:
        changes = run.comparison.plain() if run.comparison else {}
        found = {"run_dir": run.folder, "status": run.record.status, **record.plain(run.record)}
        print_json(found | changes)
    elif settings[_MARKDOWN]:
        print(report.markdown(run.folder, run.record, run.comparison))
    else:
        from rocmports.cli.run_output import conclude

        conclude(invocation, run)
    return 0


@task("report.diff", _OLD, _NEW, *COMPARISON, _REPORT, _MARKDOWN, Settings.json)
def compare(invocation: Invocation) -> int:
    """Show what regressed, was fixed, vanished, was added or slowed between two sets of results."""
    from rocmports.results import report
    from rocmports.run import baseline

    settings = invocation.settings
    new = baseline.compare_paths(
        settings[_OLD], settings[_NEW], settings[THRESHOLD], settings[_REPORT]
    )
    assert new.comparison
    if settings.json:
        print_json(new.comparison.plain())
    elif settings[_MARKDOWN]:
        print(report.markdown(new.folder, new.record, new.comparison))
    else:
        from rocmports.cli.run_output import show_comparison

        show_comparison(invocation.terminal, new.comparison)
    return new.comparison.status(settings[FAIL_ON])


TASKS = [show, compare]
