"""SuperBench's invoke tasks. `parse` reads a benchmark's output, whoever ran it."""

from invoke import Collection

from rocmports.api import Answer, Entry, QueryTask, Settings, family_members, options, tasks

from .flags import OPTIONS

FILE = options.positional(
    "file", "A benchmark's log, or a SuperBench results file or folder.", options.path
)
_PROGRAMS = "hipblaslt-bench, rocblas-bench, rccl-tests, gpu-stream or SuperBench"


def _parse(settings: Settings) -> Answer:
    from .readers import read_path

    path = settings[FILE]
    reading = read_path(path, [gfx for name in settings.gfx for gfx in family_members(name)])
    problems = [f"{path}{problem}" for problem in map(str, reading.problems)]
    refusal = ""
    if not (reading.rows or problems):
        refusal = (
            f"{path} holds no metrics of {_PROGRAMS}. "
            "Check that it is the whole log, with its header lines."
        )
        problems.append(refusal)
    rows = [row.document() for row in reading.rows]
    return Answer(
        lines=[*map(str, reading.rows), *(f"refused: {problem}" for problem in problems)],
        document={"ok": not problems, "rows": rows, "problems": problems},
        status=1 if problems else 0,
        refusal=refusal,
    )


PARSE_TASK = QueryTask(
    name="parse",
    help=f"Read metrics from {_PROGRAMS}.",
    answer=_parse,
    options=[FILE, Settings.gfx],
    examples=["hipblaslt-bench.log --gfx gfx942", "outputs/results-summary.jsonl --json"],
)

ENTRY = Entry("superbench", f"{__package__}.port", OPTIONS)

ns = Collection(
    ENTRY.id,
    image=tasks.image(ENTRY),
    build=tasks.build(ENTRY),
    test=tasks.test(ENTRY),
    shell=tasks.shell(ENTRY),
    exec=tasks.execute(ENTRY),
    parse=tasks.own(ENTRY, PARSE_TASK),
)
