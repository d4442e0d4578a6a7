"""The audit's checks that files have GPU code which loads on each GPU."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from rocmports.binary import matching
from rocmports.bundle.audit.findings import CODE, NO_CODE, Finding, has, some
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.binary import Binary

_GPU_IN_PATH = re.compile(
    r"(?i)gfx[0-9]+[a-fx]?(?:(?:-[0-9])?-generic|-all|-d?c?gpu)?(?:[-_:]?(?:xnack|sramecc)[-+]?)*"
    r"|(?<![a-z0-9])(?:[rc]dna[0-9](?:[._]5)?|navi[0-9]+x?|mi[0-9]{2,3}[ax]?"
    r"|9[0-5][0-9a-c]|1[0-2][0-9]{2})(?![a-z0-9])"
)


def any_code(binaries: Iterable[Binary], copies: Collection[Binary] = ()) -> Iterator[Finding]:
    """Something must have GPU code, beside the `copies` that a build took from its source."""
    holders = [item for item in binaries if item.has_code or item.elf.hides_gpu_code]
    if not holders:
        yield NO_CODE
    elif copied := [item for item in holders if item in copies]:
        message = f"{some(copied)} came with the source, so it says nothing about the build."
        if is_all := len(copied) == len(holders):
            message = f"the build made no GPU code: {message} Was it built with ROCm enabled?"
        yield Finding(CODE, message, is_all)


def coverage(binaries: Sequence[Binary], gpus: Iterable[str]) -> Iterator[Finding]:
    """Each binary that has GPU code must have some for each GPU, which may state its modes."""
    holders = [item for item in binaries if item.has_code and not item.is_code_object]
    loose = [item for item in binaries if item.is_code_object and item.targets]
    loose_targets = [target for item in loose for target in item.targets]
    for item in binaries:
        if item.elf.hides_gpu_code and item.stem not in policy.RUNTIMES:
            message = f"the GPU code of {item} cannot be checked, since it has no section table."
            yield Finding(CODE, f"{message} Strip it with a tool that keeps one.")
    for gpu in gpus:
        gfx = matching.processor(gpu)
        for item in holders:
            if _runs(item, gpu):
                yield from _remarks(item, gpu)
                yield from _generic_in_vain(item, gfx, binaries)
            elif not _has_a_sibling_for(gpu, item, binaries):
                lack = _lack("code" if item.packs is None else "kpack archive", item.targets, gpu)
                yield Finding(CODE, f"{item} {lack}", not is_optional(item, binaries), gfx, item)
        if loose and not any(_runs(item, gpu) for item in loose):
            yield Finding(
                CODE, f"{some(loose)} {_lack('code', loose_targets, gpu)}", not holders, gfx
            )


def stand_ins(binaries: Iterable[Binary]) -> Iterator[Finding]:
    """Tell of the libraries that --keep-used has trimmed, where no manifest does."""
    for item in (item for item in binaries if item.stand_ins):
        count = f"{item.stand_ins} of the {len(item.units)} code objects"
        yield Finding(CODE, f"--keep-used has dropped {count} of {item}.", fails=False)


def is_optional(item: Binary, binaries: Iterable[Binary]) -> bool:
    """Tell whether the only user of a library does without it on a GPU that it lacks."""
    if item.stem not in policy.OPTIONAL_FOR:
        return False
    users = {user.stem for user in binaries if item.stem in map(policy.stem, user.elf.needed)}
    return users == {policy.OPTIONAL_FOR[item.stem]}


def _runs(item: Binary, gpu: str) -> bool:
    return any(matching.runs(target, gpu) for target in item.targets)


def _lack(kind: str, targets: Sequence[str], gpu: str) -> str:
    gfx = matching.processor(gpu)
    others = [target for target in targets if matching.serves(target, gfx)]
    if not others:
        return f"has no {kind} for {gfx}; {has(targets)}."
    if gpu == gfx:
        mode = "xnack off" if all("xnack+" in target for target in others) else "sramecc on"
        gpu = f"{gfx} with {mode}, as real GPUs are by default"
    remedy = f"Build it for plain {gfx}, or ask for that mode with --gfx {others[0]}."
    return f"has no {kind} for {gpu}; {has(others)}. {remedy}"


def _remarks(item: Binary, gpu: str) -> Iterator[Finding]:
    gfx = matching.processor(gpu)
    usable = [target for target in item.targets if matching.runs(target, gpu)]
    variants = [target for target in item.targets if matching.serves(target, gfx)]
    covered = sum(not set(usable).isdisjoint(unit) for unit in item.units)
    if covered < len(item.units):
        remark = f"has code for {gpu} in only {covered} of its {len(item.units)} translation units"
    elif usable == [matching.SPIRV]:
        remark = f"has only SPIR-V for {gpu}, which is compiled when it runs"
    elif gpu == gfx and not matching.every_mode(variants):
        remark = f"runs on {gfx} only as {' or '.join(variants)}"
    else:
        return
    yield Finding(CODE, f"{item} {remark}.", fails=False)


def _generic_in_vain(item: Binary, gfx: str, binaries: Sequence[Binary]) -> Iterator[Finding]:
    """Tell of generic code that covers the GPU, and that the runtime does not take for it."""
    serving = [target for target in item.targets if matching.serves(target, gfx)]
    for name in item.elf.needed if all("-generic" in target for target in serving) else ():
        if gfx in matching.NOT_GENERIC_IN.get(name, ()):
            runtime = next((each for each in binaries if each.elf.soname == name), None)
            message = (
                f"{name} does not run the {serving[0]} code of {item} on {gfx}. "
                f"Use ROCm 7.2 or later, or build for {gfx} itself."
            )
            yield Finding(CODE, message, True, gfx, runtime)


def _has_a_sibling_for(gpu: str, item: Binary, binaries: Sequence[Binary]) -> bool:
    """Tell whether `item` is one of a set with a file for each GPU, and another is this GPU's.

    It does not count if its name promises this GPU, or if a program for all GPUs links it alone.
    """
    siblings = [other for other in _siblings(item, binaries) if _runs(other, gpu)]
    named = [*matching.in_name(str(item.path))]
    for name in matching.in_name(str(siblings[0].path)) if siblings else ():
        if name in named:  # Such as a folder that holds both.
            named.remove(name)
    if not siblings or (named and all(name == gpu for name in named)):
        return False
    names = {other.elf.soname or other.path.name for other in siblings}
    users = (user for user in binaries if (item.elf.soname or item.path.name) in user.elf.needed)
    return all(names.intersection(user.elf.needed) or _siblings(user, binaries) for user in users)


def _siblings(item: Binary, binaries: Iterable[Binary]) -> list[Binary]:
    """Return the others whose paths differ from this one's only in the GPU that they name."""
    place = _without_gpu(item)
    others = (other for other in binaries if other is not item) if place != str(item.path) else ()
    return [other for other in others if _without_gpu(other) == place]


def _without_gpu(item: Binary) -> str:
    """A bare number names a GPU only if the file has code for that one."""
    own = {*map(matching.processor, item.targets)}

    def blank(name: re.Match[str]) -> str:
        return name[0] if name[0][0].isdigit() and f"gfx{name[0].lower()}" not in own else "\0"

    return _GPU_IN_PATH.sub(blank, str(item.path))
