"""Runs steps on the host in this process, as one run of the command would."""

import tempfile
from contextlib import closing
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.engines.base import Layout
from rocmports.engines.executors import Executors
from rocmports.gpus.detection import Machine
from rocmports.plan.steps import Command
from rocmports.scheduler.runner import Observer, Runner


def shell(name, script, *paths, **more):
    """A step that runs `script`, with `paths` as $1 and so on."""
    return Command(name=name, argv=["sh", "-ec", script, "sh", *paths], image=None, **more)


def run(folder, *steps, engine=None, observer=None):
    """The result of each step by name, with the cache in `folder`."""
    settings = Settings({"cache-dir": [str(folder / "cache")], "jobs": ["4"]})
    layout = Layout(settings.cache, Path(tempfile.mkdtemp(prefix="run-", dir=folder)))
    executors = Executors(engine, layout)
    with closing(Runner(settings, Machine(), executors, observer or Observer())) as runner:
        runner.run(steps)
    return {result.step.name: result for result in runner.results.values()}


def outcome(folder, step, **more):
    return run(folder, step, **more)[step.name].outcome
