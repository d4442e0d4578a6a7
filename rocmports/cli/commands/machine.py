"""Tasks that tell about releases and this machine, and look after it: rocm.*, doctor, runner.*."""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rocmports.cli.task import Invocation, append_outputs, github_output_file, print_json, task
from rocmports.cluster.flags import GITHUB_OUTPUT
from rocmports.config import options as o
from rocmports.config.settings import Settings as S
from rocmports.text import size

if TYPE_CHECKING:
    from rocmports.machine.clean import Item

OLDER_THAN = o.value(
    "older-than", "Remove what has not been used for this long (default: 30d).", o.duration, None
)
# In the settings file, max-size limits bundles; it must not also shrink the cache.
MAX_SIZE = o.flag_only(
    o.value(
        "max-size",
        "Remove the least recently used items until the rest fit in this size.",
        o.byte_size,
        None,
    )
)


@task(
    "doctor",
    *(S.rocm, S.gfx, S.image, S.rocm_path, S.engine, S.engine_arg, S.gpu_policy, S.devices),
    *(S.pull, S.gpu_wait, S.mirror, S.ca_bundle, S.offline, S.min_free, S.cache_dir, S.json),
)
def doctor(invocation: Invocation) -> int:
    """Check this machine, and give a remedy for each problem."""
    from rocmports.machine import doctor
    from rocmports.run import run_folder

    settings = invocation.settings
    say = invocation.terminal.say
    checks = list(doctor.checks(settings, invocation.progress))
    for check in checks:
        style = {"ok": "green", "warning": "yellow", "failed": "bold red"}[check.status]
        say(f"{check.status:8} {check.name:12} {check.detail}", style)
        if check.remedy:
            say(f"{'':21} {check.remedy}")
    ok = all(check.status != "failed" for check in checks)
    if settings.json:
        import platform

        listed = list(map(asdict, checks))
        print_json({"ok": ok, "host": platform.node(), "time": run_folder.now(), "checks": listed})
    return 0 if ok else 3


def _show(items: "list[Item]", settings: S, closing: str) -> None:
    total = sum(item.size for item in items)
    if settings.json:
        rows: list[dict[str, Any]] = [
            {"kind": i.kind, "name": i.name, "bytes": i.size, "last_used": i.used, "in_use": i.busy}
            for i in items
        ]
        print_json({"items": rows, "bytes": total})
        return
    for item in items:
        age = "in use" if item.busy else f"{(time.time() - item.used) / 86400:.0f} days"
        print(f"{size(item.size):>10}  {age if item.used else '':>9}  {item.kind:10} {item.name}")
    print(f"{size(total):>10}  {closing}")


@task("runner.du", S.engine, S.cache_dir, S.json)
def disk_usage(invocation: Invocation) -> int:
    """List the images and cached items that rocm-ports made, with their size and last use."""
    from rocmports.machine.clean import disk_usage

    settings = invocation.settings
    _show(disk_usage(settings), settings, "in all")
    return 0


@task("runner.clean", OLDER_THAN, MAX_SIZE, S.dry_run, S.engine, S.cache_dir, S.json)
def clean(invocation: Invocation) -> int:
    """Remove the unused containers, images and cached items that rocm-ports made."""
    from rocmports.machine.clean import clean

    settings = invocation.settings
    items = clean(settings, settings[OLDER_THAN], settings[MAX_SIZE])
    _show(items, settings, "would be removed" if settings.dry_run else "removed")
    return 0


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@task("rocm.list", S.json)
def list_releases(invocation: Invocation) -> int:
    """List the known ROCm releases."""
    from rocmports.rocm import releases

    settings = invocation.settings
    keys = ("name", "version", "channel", "gfx", "base")
    rows = [asdict(row) for row in releases.table(settings.sections).values()]
    if settings.json:
        listed = [{key: row[key] or None for key in (*keys, "targets")} for row in rows]
        print_json({"default": releases.DEFAULT, "releases": listed})
    else:
        lines = ([*(row[k] for k in keys), ",".join(row["targets"]) or "unknown"] for row in rows)
        _print_table([[*keys, "targets"], *lines])
    return 0


@task(
    "rocm.resolve",
    *(S.rocm, S.gfx, S.system, GITHUB_OUTPUT, S.mirror, S.ca_bundle, S.offline, S.json),
)
def resolve(invocation: Invocation) -> int:
    """Print the version, channel and URL of a ROCm release, `latest` or `nightly`."""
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
        more = ("override", "overridden_gfx")
        listed = [{key: getattr(gpu, key) for key in (*keys, *more)} for gpu in found]
        print_json({"gpus": listed, "default_gfx": detection.default_gfx(found)})
    elif found:
        rows = ((gpu.index, gpu.description, gpu.render_node, gpu.integrated) for gpu in found)
        _print_table([list(keys), *([*map(str, row)] for row in rows)])
        print(f"The default target is {detection.default_gfx(found) or 'unknown; pass --gfx'}.")
        for problem in detection.unknown_targets(found):
            print(f"Note: {problem}")
    else:
        print(f"No GPU: {kinds.machine(settings).obstacle}.")
    return 0


TASKS = [list_releases, resolve, list_gpus, doctor, disk_usage, clean]
