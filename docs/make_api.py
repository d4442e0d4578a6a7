"""Writes api.md from the signatures and docstrings of what `rocmports.api` offers.

Run it after a change to one of those: python docs/make_api.py
"""

import ast
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API

This port builds a CMake project, and runs its CTest tests on a real or emulated GPU:

```python
from rocmports.api import Port, Suite, cmake_build, run_ctest


def gpu_tests(job):
    yield run_ctest(job, cmake_build(job), gpus=1)


PORT = Port(id="mine", suites={"gpu": Suite(gpu_tests, gpu=True, emulate=True)})
```

A port imports only from `rocmports.api`, whose names are all below.
[Ports in Python](python-ports.md) shows how they fit together. `docs/make_api.py` generates this
page from the docstrings.
"""
GROUPS = {
    "Ports": ("plan.port", "plan.origins"),
    "Invoke tasks": ("cli.commands.",),
    "Jobs": ("plan.job", "plan.environment", "rocm.releases", "config.settings"),
    "Recipes": ("recipes.",),
    "Steps": ("plan.steps",),
    "Bundles": ("bundle.",),
    "Results": ("results.",),
    "Errors": ("errors",),
    "Options": ("config.options",),
    "Running from Python": ("cli.python_adapter", "run."),
    "Helpers": ("",),
}
Definition = tuple[ast.stmt, str]
"""A statement that defines a name, with its docstring."""


def _tree(module: str) -> ast.Module:
    spec = find_spec(module)
    assert spec and spec.origin
    return ast.parse(Path(spec.origin).read_bytes())


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, Definition]]:
    """Yield what a module or class defines. A variable's docstring is the text that follows it."""
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, (node, ast.get_docstring(node) or "")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            text = following.value if isinstance(following, ast.Expr) else None
            said = inspect.cleandoc(str(text.value)) if isinstance(text, ast.Constant) else ""
            yield ast.unparse(target), (node, said)


def _imports(module: str) -> dict[str, tuple[str, str]]:
    return {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(_tree(module))
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }


def _offered(module: str, prefix: str = "") -> Iterator[tuple[str, str, Definition]]:
    """Yield each public name of a module, with the module that defines it."""
    own, imported = dict(_definitions(_tree(module).body)), _imports(module)
    names = getattr(import_module(module), "__all__", imported)
    for name in sorted(names, key=lambda name: (not name.isupper(), name)):
        home, original = (module, name) if name in own else imported[name]
        if found := dict(_definitions(_tree(home).body)).get(original):
            yield prefix + name, home, found
        else:
            yield from _offered(f"{home}.{original}", f"{name}.")


def _signature(name: str, node: ast.stmt) -> str:
    if isinstance(node, ast.AnnAssign):
        default = f" = {ast.unparse(node.value)}" if node.value else ""
        shown = default if len(default) < 30 else " = ..."
        return f"{name}: {ast.unparse(node.annotation)}{shown}"
    if not isinstance(node, ast.FunctionDef):
        return name
    returns = ast.unparse(node.returns) if node.returns else "None"
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"{name}: {returns}"
    arguments = ast.unparse(node.args).removeprefix("self").removeprefix(", ")
    arguments = re.sub(r"(?<=[\w\]'])=", " = ", arguments)
    return f"{name}({arguments}) -> {returns}"


def _entry(name: str, definition: Definition, indent: str = "") -> Iterator[str]:
    node, said = definition
    if isinstance(node, ast.ClassDef) and node.bases:
        name += f"({', '.join(map(ast.unparse, node.bases))})"
    heading = f"`{_signature(name, node)}`" if indent else f"**`{_signature(name, node)}`**"
    yield f"{indent}- {heading} {' '.join(said.split())}".rstrip()
    if isinstance(node, ast.ClassDef):
        for member, found in _definitions(node.body):
            if not member.startswith("_") and (found[1] or isinstance(found[0], ast.AnnAssign)):
                yield from _entry(member, found, "  ")


def page() -> str:
    sections: dict[str, list[str]] = {title: [] for title in GROUPS}
    for name, home, definition in _offered("rocmports.api.names"):
        if not definition[1]:
            raise SystemExit(f"{name}, in {home}, has no docstring.")
        layer = home.removeprefix("rocmports.")
        title = next(title for title, starts in GROUPS.items() if layer.startswith(starts))
        sections[title] += _entry(name, definition)
    parts = (f"\n## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items())
    return INTRODUCTION + "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
