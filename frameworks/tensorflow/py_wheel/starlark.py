"""Reads the rules of a BUILD file without running it. Python's parser takes Starlark's syntax."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

GPU_TAGS = ["gpu", "requires-gpu-rocm"]
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "tf_cuda_tests_tags": GPU_TAGS.copy,
    "tf_gpu_tests_tags": GPU_TAGS.copy,
    "if_oss": lambda oss_value, google_value=(): oss_value,
    "if_google": lambda google_value, oss_value=[]: oss_value,
}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {ast.Add: operator.add, ast.Mod: operator.mod}
Scope = Mapping[str, Any]
"""The variables whose values are known."""


class Unreadable(Exception):
    """Only Bazel can work this out."""


@dataclass(frozen=True)
class Rule:
    """A call of a rule or macro. Each attribute is worked out only when it is asked for."""

    kind: str
    line: int
    attributes: Mapping[str | None, ast.expr]
    scope: Scope

    def get(self, name: str) -> Any:
        return value(self.attributes[name], self.scope) if name in self.attributes else None


def rules(text: str) -> Iterator[Rule]:
    """Yield a BUILD file's rules. Raises SyntaxError."""
    scope: dict[str, Any] = {}
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign([ast.Name(name)], new):
                scope = _assigned(scope, name, new)
            case ast.AugAssign(ast.Name(name) as old, sign, more):
                scope = _assigned(scope, name, ast.BinOp(old, sign, more))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name))) as call):  # Such as `append`.
                scope = _assigned(scope, name, call)
        yield from _rules_in(statement, scope)


def _assigned(scope: Scope, name: str, node: ast.expr) -> dict[str, Any]:
    with suppress(Unreadable):
        return {**scope, name: value(node, scope)}
    return {other: known for other, known in scope.items() if other != name}


def _rules_in(node: ast.AST, scope: Scope) -> Iterator[Rule]:
    match node:
        case ast.Call(ast.Name(kind), _, keywords):
            yield Rule(kind, node.lineno, {word.arg: word.value for word in keywords}, scope)
        case ast.ListComp(element, loops):
            try:
                scopes = list(_rounds(loops, scope))
            except Unreadable:
                scopes = [{}]  # The rule is then found once, and its name cannot be read.
            for each in scopes:
                yield from _rules_in(element, each)
        case ast.IfExp(_, either, other):
            yield from (*_rules_in(either, {}), *_rules_in(other, {}))
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _rules_in(child, scope)


def _rounds(loops: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
    """Yield the variables of each round of a list comprehension."""
    if not loops:
        yield scope
        return
    loop, *inner = loops
    items, is_one = value(loop.iter, scope), isinstance(loop.target, ast.Name)
    names = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
    try:
        rounds = [dict(zip(names, [item] if is_one else item, strict=True)) for item in items]
    except (TypeError, ValueError):
        raise Unreadable(ast.unparse(loop.iter)) from None
    for variables in ({**scope, **each} for each in rounds):
        if all(value(condition, variables) for condition in loop.ifs):
            yield from _rounds(inner, variables)


def value(node: ast.expr, scope: Scope) -> Any:
    def of(inner: ast.expr) -> Any:
        return value(inner, scope)

    with suppress(TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return scope[name]
            case ast.List(items) | ast.Tuple(items):
                return (list if isinstance(node, ast.List) else tuple)(map(of, items))
            case ast.Dict(keys, values):
                return dict(zip(map(of, filter(None, keys)), map(of, values), strict=True))
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](of(left), of(right))
            case ast.ListComp(element, loops):
                return [value(element, each) for each in _rounds(loops, scope)]
            case ast.Call(ast.Name(name), arguments, []):
                return _FUNCTIONS[name](*map(of, arguments))
            case ast.Call(ast.Attribute(owner, "format" | "items" | "replace" as name), given, []):
                return getattr(of(owner), name)(*map(of, given))
    raise Unreadable(ast.unparse(node))
