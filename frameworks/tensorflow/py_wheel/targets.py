"""The Python tests that upstream's macros declare for a GPU, under the labels that Bazel gives."""

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import msgspec

from rocmports.api import Case, read_text

from ..checkout import Checkout
from .starlark import GPU_TAGS, Rule, Unreadable, rules

Size = Literal["small", "medium", "large", "enormous"]
Timeout = Literal["short", "moderate", "long", "eternal"]
UNREADABLE = "only Bazel can read its rule"
_BUILD_FILES = ("BUILD", "BUILD.bazel")
_MACRO = re.compile(r"(|tf_|cuda_|gpu_|tf_xla_)py(?:_strict)?_test")
_OTHER_PYTHON_TEST = re.compile(r"(?!tpu_|tf_xla_combined_)\w*py\w*_tests?")
"""A combined test only repeats files that have rules of their own."""
_XLA_MACROS = "tensorflow/compiler/tests/build_defs.bzl"
_XLA_TYPES = re.compile(r'--test_device=(?:" \+ gpu|XLA_GPU).*?"(--types=DT_[\w,]+)"', re.S)
_SWITCH = re.compile(r":(is_\w+_test_(?:true|false))\b")


class _Attributes(msgspec.Struct):
    name: str
    main: str = ""
    size: Size = "medium"
    timeout: Timeout | None = None
    flaky: bool = False
    tags: list[str] = []
    args: list[str] = []
    env: dict[str, str] = {}
    xla_enable_strict_auto_jit: bool = False
    enabled_backends: Sequence[str] = ("gpu",)
    disabled_backends: list[str] = []
    use_xla_device: bool = True


@dataclass(frozen=True)
class Target:
    label: str
    rule: str
    """The label in the BUILD file, which stands for the targets of all devices."""
    main: str
    args: Sequence[str]
    env: dict[str, str]
    tags: Sequence[str]
    size: str
    timeout: int
    """Its place in Bazel's list of four time limits."""
    flaky: bool
    switches: Sequence[str]
    """Modules such as `is_xla_test_true`, whose mere presence changes how tests run."""


def matches(pattern: str, label: str) -> bool:
    """Return whether a target pattern of Bazel's covers a label."""
    folder, _, name = pattern.partition(":")
    package, _, own = label.partition(":")
    if folder.endswith("/..."):
        return f"{package}/".startswith(folder.removesuffix("..."))
    return package == folder and (name or folder.rpartition("/")[2]) in (own, "all", "*")


def read(tree: Path, pattern: str) -> Iterator[Target | Case]:
    """Yield the targets of a pattern's packages, and a case for whatever cannot be read."""
    folder = pattern.partition(":")[0].lstrip("/")
    below = "**/" if folder.endswith("...") else ""
    found = (tree / folder.removesuffix("...")).glob(f"{below}BUILD*")
    files = {p.parent: p for p in sorted(found) if p.is_file() and p.name in _BUILD_FILES}
    for path in files.values():
        package = path.parent.relative_to(tree).as_posix()
        try:
            declared = list(rules(read_text(path)))
        except (SyntaxError, ValueError, RecursionError) as error:
            yield Case(f"//{package}:{path.name}", "failed", message=f"it is malformed: {error}")
            continue
        for rule in declared:
            try:
                yield from _targets(Checkout(tree), package, rule)
            except (Unreadable, msgspec.ValidationError, ValueError) as error:
                name = f"line {rule.line}"
                with suppress(Unreadable):
                    name = rule.get("name") or name
                reason = f"{UNREADABLE} ({str(error)[:200]}); the suite py runs it"
                yield Case(f"//{package}:{name}", "skipped", message=reason)


def _targets(checkout: Checkout, package: str, rule: Rule) -> Iterator[Target]:
    if not (macro := _MACRO.fullmatch(rule.kind)):
        if _OTHER_PYTHON_TEST.fullmatch(rule.kind):
            raise Unreadable(rule.kind)
        return
    given = {name: rule.get(name) for name in _Attributes.__struct_fields__}
    it = msgspec.convert(
        {k: v for k, v in given.items() if v is not None}, _Attributes, strict=False
    )
    if located := [text for text in (*it.args, *it.env.values()) if "$(" in text]:
        raise Unreadable(located[0])
    name, tags, args = it.name, it.tags, [word for text in it.args for word in shlex.split(text)]
    switches = _SWITCH.findall(ast.unparse(rule.attributes.get("deps", ast.Constant(None))))
    if macro[1] == "tf_xla_":
        if "gpu" in it.disabled_backends or "gpu" not in it.enabled_backends:
            return
        if not (types := _XLA_TYPES.search(checkout.text(_XLA_MACROS))):
            raise Unreadable(f"the --types of {_XLA_MACROS}")
        args += ["--test_device=" + ("XLA_GPU" if it.use_xla_device else "GPU"), types[1]]
        name += "_gpu_mlir_bridge_test" if "is_mlir_bridge_test_true" in switches else "_gpu"
        tags = [*tags, "tf_xla_gpu", *GPU_TAGS]
    elif macro[1] in ("cuda_", "gpu_"):
        name, tags = f"{name}_gpu", [*tags, *GPU_TAGS]
    elif it.xla_enable_strict_auto_jit:
        switches.append("is_xla_test_true")
    main = it.main or f"{it.name}.py"
    yield Target(
        label=f"//{package}:{name}",
        rule=f"//{package}:{it.name}",
        main=main[2:].replace(":", "/") if main[:2] == "//" else f"{package}/{main.lstrip(':')}",
        args=args,
        env=it.env,
        tags=tags,
        size=it.size,
        timeout=get_args(Timeout).index(it.timeout)
        if it.timeout
        else get_args(Size).index(it.size),
        flaky=it.flaky,
        switches=switches,
    )
