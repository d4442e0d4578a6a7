"""Tasks that tell about releases and this machine's GPUs."""

from rocmports.cli.task import Invocation, append_outputs, github_output_file, print_json, task
from rocmports.cluster.flags import GITHUB_OUTPUT
from rocmports.config.settings import Settings as S


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@task("rocm.list", S.json)
def list_releases(invocation: Invocation) -> int:
    """List the release rows."""
    from rocmports.rocm import releases

    settings = invocation.settings
    keys = ("name", "version", "channel", "gfx", "base")
    rows = [
        [getattr(row, key) for key in keys] for row in releases.table(settings.sections).values()
    ]
    if settings.json:
        listed = [dict(zip(keys, row, strict=True)) for row in rows]
        print_json({"default": releases.DEFAULT, "releases": listed})
    else:
        _print_table([list(keys), *rows])
    return 0


@task(
    "rocm.resolve",
    *(S.rocm, S.gfx, S.system, GITHUB_OUTPUT, S.mirror, S.ca_bundle, S.offline, S.json),
)
def resolve(invocation: Invocation) -> int:
    """Print the version, channel and address of any release, or of latest or nightly."""
    from rocmports.fetch.release_index import resolve

    settings = invocation.settings
    answer = resolve(settings)
    if settings[GITHUB_OUTPUT]:
        append_outputs(github_output_file(), answer)
    if settings.json:
        print_json(answer)
    else:
        print("\n".join(f"{key}={value}" for key, value in answer.items()))
    return 0


@task("rocm.gpus", S.devices, S.json)
def list_gpus(invocation: Invocation) -> int:
    """List this machine's GPUs, and the default target."""
    from rocmports.gpus import detection, kinds

    settings = invocation.settings
    found = detection.visible(settings)
    keys = ("index", "gfx", "render_node", "integrated")
    if settings.json:
        listed = [{key: getattr(gpu, key) for key in keys} for gpu in found]
        print_json({"gpus": listed, "default_gfx": detection.default_gfx(found)})
    elif found:
        _print_table([list(keys), *([str(getattr(gpu, key)) for key in keys] for gpu in found)])
        print(f"The default target is {detection.default_gfx(found) or 'unknown; pass --gfx'}.")
        for problem in detection.unknown_targets(found):
            print(f"Note: {problem}")
    else:
        print(f"No GPU: {kinds.machine(settings).obstacle}.")
    return 0


TASKS = [list_releases, resolve, list_gpus]
