"""init and schema: the tasks that help to write a settings file."""

import shlex

from rocmports.cli.task import Invocation, print_json, task
from rocmports.config import options as o
from rocmports.config.settings import Settings

CI = o.flag_only(
    o.value("ci", "Also write a CI workflow. The only choice is github.", o.choice("github"), "")
)
FOLDER = o.positional(
    "folder",
    "The folder with the project's build file. Needed only if there are several.",
    o.existing,
)
FOLDER.required = False
SET = o.flag_only(
    o.repeated("set", "Set a CMake option or a make variable. Repeatable.", o.assignment)
)
S = Settings


@task(
    "init",
    *(FOLDER, SET, CI, S.rocm, S.gfx, S.engine, S.engine_arg, S.rocm_path, S.pull),
    *(S.mirror, S.ca_bundle, S.offline, S.cache_dir, S.json),
)
def init(invocation: Invocation) -> int:
    """Write a rocm-ports.yaml for the project that you are in. No file is overwritten."""
    from rocmports.cli.questions import Asker
    from rocmports.project.init import writing
    from rocmports.run import command_lines

    settings, say = invocation.settings, invocation.terminal.say
    taken = [
        *(entry.id for entry in invocation.ports),
        *(each.name for each in invocation.catalog.tasks),
    ]
    request = writing.Request(
        folder=settings[FOLDER],
        answers=dict(settings[SET]),
        ci=settings[CI],
        taken=taken,
        ask=Asker(invocation.terminal, invocation.words),
    )
    written = writing.init(request, settings, invocation.progress)
    problem = written.draft.problem if written.draft else ""
    command = [command_lines.for_shell(), f"{written.port}.test" if written.port else "run"]
    if written.draft:
        say(f"This is a {written.draft.kind} project, and its port is called {written.port}.")
        for note in written.draft.notes:
            say(note)
    if problem:
        say(f"It could not be configured, so its port is a plain template: {problem}")
    for path in written.files:
        say(f"Wrote {path}")
    for note in written.notes:
        say(note)
    if problem:
        say("Remove the cause and the file, and run init again. Or fill it in, and then run this.")
    else:
        say("Next, run this. If there is no image with ROCm yet, making one takes some minutes.")
    say(f"\n    {shlex.join(command)}", "bold")
    if settings.json:
        about = {"files": written.files, "port": written.port, "problem": problem}
        print_json({**about, "next": command})
    return 0


@task("schema")
def schema(invocation: Invocation) -> int:
    """Print the JSON schema of rocm-ports.yaml, for editors."""
    from rocmports.project.schema import of_settings

    tasks = invocation.catalog.tasks
    print_json(of_settings(option for each in tasks for option in each.options))
    return 0


TASKS = (init, schema)
