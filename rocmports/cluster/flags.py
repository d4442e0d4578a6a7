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

SHARDS = o.value("shards", "Divide each suite's tests between this many jobs.", _shards, 1)
CI = o.value("ci", "github (default) or gitlab.", o.choice("github", "gitlab"), "github")
RUNNER = o.repeated("runner", "[windows-]TARGET=LABELS, or cpu: where those jobs run.", _runner)
GITHUB_OUTPUT = o.switch("github-output", "Also append the answer to $GITHUB_OUTPUT.")
FOLDER = o.value("folder", "Where to write the plan (runs/matrix).", o.path, None)
GRES = o.repeated("gres", "TARGET=TYPE: the site's name for a GPU, if it differs.", _by_target)
PARTITION = o.value("partition", "Slurm's partition.", str, None)
CPU_PARTITION = o.value("cpu-partition", "Another for jobs that need no GPU.", str, None)
ACCOUNT = o.value("account", "Slurm's account.", str, None)
TIME = o.value("time", "Each job's time limit, such as 4h or 04:00:00.", _time, None)
GPUS = o.value("gpus-per-job", "Ask for this many GPUs, where a suite needs fewer.", o.count, 1)
SBATCH_ARG = o.repeated("sbatch-arg", "One more argument for sbatch.", str)
SCHEDULING = (PARTITION, CPU_PARTITION, ACCOUNT, TIME, GRES, SBATCH_ARG)
WAIT = o.switch("wait", "Show the jobs until they end, then merge. Ctrl-C cancels them.")
RESUME = o.flag_only(
    o.value("resume", "Submit again what this run lost or never began.", o.existing, None)
)
