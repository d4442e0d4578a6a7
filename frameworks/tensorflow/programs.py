"""The programs in checks/, which try a libtensorflow or a wheel on one device."""

import re
from dataclasses import replace
from functools import partial

from rocmports.api import Case, Command, Job, Output, Step, Verdict

from .data import CHECKS, without_version_check

_CHECKS = {
    "capi.c": ("MatMul", "Conv2D"),
    "smoke.py": ("MatMul", "Conv2D"),
    "training.py": ("Gradients", "CompiledFunction", "Training"),
}
_CHECK = re.compile(r"^check (\w+): (ok|wrong) (.*)$", re.M)
_VERSION = re.compile(r"^TensorFlow (\S+)$", re.M)


def capi(job: Job, made: Step, device: str, gpus: int = 0) -> Command:
    """Return the command that checks `device` with the library in the folder that `made` makes."""
    folder, program = made.outputs[0], job.workspace / f"capi-{made.key}"
    compile = job.command(
        "compile capi",
        *("cc", "-std=c11", CHECKS / "capi.c", ("-I", folder / "include"), ("-L", folder / "lib")),
        *("-ltensorflow", "-lm", "-o", program),
        *("-Xlinker", "-rpath", "-Xlinker", folder / "lib"),
        needs=[made],
        outputs=(program,),
        workspace=job.workspace,
    )
    compile = replace(compile, tool_checks=[("cc", "--version")])
    run = job.command(
        "capi",
        *(program, device),
        needs=[without_version_check(job, compile)],
        gpus=gpus,
        on_wrong_results="exits",
        read=partial(checks, "capi.c", device),
    )
    return without_version_check(job, run)


def checks(program: str, device: str, output: Output) -> Verdict:
    """Read lines such as `check NAME: ok on PLACE`. PLACE must be a `device`, CPU or GPU."""
    lines = output.matches(_CHECK)
    cases = [_case(line[1], line[2], line[3], device) for line in lines]
    names = _CHECKS[program]
    missing = () if output.status else (n for n in names if all(c.name != n for c in cases))
    cases += [Case(name, "failed", message="the program ended before it") for name in missing]
    notes = {"tensorflow": match[1]} if (match := next(output.matches(_VERSION), None)) else {}
    return Verdict(cases=cases, notes=notes)


def _case(name: str, word: str, said: str, device: str) -> Case:
    if word != "ok":
        return Case(name, "failed", message=said)
    if f"device:{device}:" not in said:
        return Case(name, "failed", message=f"the result lies {said}, and not on the {device}")
    return Case(name, "passed")
