"""The flags of the `matrix.*` tasks."""

import re

from rocmports.config import options as o
from rocmports.config.settings import Settings as S
from rocmports.errors import BadInput
from rocmports.rocm import targets


def _by_target(text: str) -> dict[str, str]:
    target, name = o.assignment(text)
    if not name.strip(" ,"):
        raise BadInput(f"{text!r} names nothing after the =.")
    cpu = target.lower() == "cpu"
    return dict.fromkeys(["cpu"] if cpu else targets.members(targets.parse(target)), name)


WINDOWS = "windows-"
"""The prefix of a --runner's target for Windows, so that one settings file serves both."""


def _runner(text: str) -> dict[str, str]:
    start = WINDOWS if text.lower().startswith(WINDOWS) else ""
    return {start + target: name for target, name in _by_target(text[len(start) :]).items()}


def _time(text: str) -> str:
    """Read Slurm's own forms, in which a bare number is minutes, or a duration such as 2h."""
    if re.fullmatch(r"([0-9]+-)?[0-9]+(:[0-9]+){0,2}", text):
        return text
    return str(max(1, int(-(-o.duration(text) // 60))))


def _shards(text: str) -> int:
    if o.count(text) > 1000:
        raise BadInput(f"{text} is too many. Ask for at most 1000.")
    return int(text)


LOCAL = (S.cache_dir, S.out, S.devices, S.ca_bundle)
"""The options that an exported plan does not store, since each runner has its own."""
MACHINE = (
    *LOCAL,
    *(S.engine, S.engine_arg, S.push, S.pull, S.mirror, S.offline, S.lock_file),
    *(S.jobs, S.memory, S.min_free, S.gpu_wait, S.source),
)
"""The options that a job may set for itself. A source's address may need that job's credentials."""

SHARDS = o.value(
    "shards", "Split each suite's tests into this many shards, each with its own job.", _shards, 1
)
CI = o.value(
    "ci", "The CI system: github (default) or gitlab.", o.choice("github", "gitlab"), "github"
)
RUNNER = o.repeated(
    "runner",
    "The runner labels for a GPU target, such as gfx942=self-hosted,mi300x. "
    "Use cpu=LABELS for jobs that need no GPU, and windows-TARGET=LABELS for Windows. Repeatable.",
    _runner,
)
GITHUB_OUTPUT = o.switch(
    "github-output", "Also append the result to $GITHUB_OUTPUT, as the step's outputs."
)
FOLDER = o.value("folder", "Where to write the plan (default: runs/matrix).", o.path, None)
GRES = o.repeated(
    "gres",
    "Your cluster's GRES type for a GPU target, such as gfx942=mi300x. "
    "The default is the target's own name. Repeatable.",
    _by_target,
)
PARTITION = o.value("partition", "The Slurm partition to submit to.", str, None)
CPU_PARTITION = o.value(
    "cpu-partition", "A separate partition for the jobs that need no GPU.", str, None
)
ACCOUNT = o.value("account", "The Slurm account to charge.", str, None)
TIME = o.value("time", "Each job's time limit, such as 4h or 04:00:00.", _time, None)
GPUS = o.value(
    "gpus-per-job", "Request at least this many GPUs for each job that needs one.", o.count, 1
)
SBATCH_ARG = o.repeated(
    "sbatch-arg", "Pass an argument to sbatch, as in `--sbatch-arg=--exclusive`. Repeatable.", str
)
SCHEDULING = (PARTITION, CPU_PARTITION, ACCOUNT, TIME, GRES, SBATCH_ARG)
WAIT = o.switch("wait", "Wait for the jobs, then merge their results. Ctrl-C cancels the jobs.")
RESUME = o.flag_only(
    o.value(
        "resume",
        "Resubmit the jobs of this run folder that were lost or never started.",
        o.existing,
        None,
    )
)
