"""Describes functions and their captured values, so that steps that differ get different keys."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType

from rocmports.config.settings import Settings

_PLAIN = (str, bytes, int, float, complex, range, PurePath, Enum, re.Pattern, type(None))
_Code = FunctionType | MethodType | BuiltinMethodType | ModuleType | type
_ONLY_SHOWN = ("json", "verbose")


class Keyed:
    """An object that says itself what tells it from others of its kind."""

    def identity(self, *, captured: bool) -> object:
        """Return values with a stable `repr`. `captured` says that a closure holds the object."""
        raise NotImplementedError


@dataclass
class Description:
    """Describes values, and notes the functions and paths that it meets on the way."""

    functions: list[FunctionType] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    _open: list[int] = field(default_factory=list)

    def of(self, value: object, *, captured: bool = False) -> object:
        """Return `value` as values with a stable `repr`."""
        if isinstance(value, Path):
            self.paths.append(value)
        if isinstance(value, _PLAIN):
            return value
        if id(value) in self._open:  # It holds itself, as a recursive closure does.
            return "enclosing", self._open.index(id(value))
        self._open.append(id(value))
        try:
            return self._compound(value, captured)
        finally:
            self._open.pop()

    def _compound(self, value: object, captured: bool) -> object:
        inner = partial(self.of, captured=True) if captured else self.of
        if isinstance(value, Keyed):
            return value.identity(captured=captured)
        if isinstance(value, list | tuple):
            return getattr(value, "_fields", ()), [inner(item) for item in value]
        if isinstance(value, Mapping):
            return "mapping", [(inner(name), inner(item)) for name, item in value.items()]
        if isinstance(value, set | frozenset):
            return "set", sorted(repr(inner(item)) for item in value)
        if isinstance(value, partial):
            return inner(value.func), inner(value.args), inner(value.keywords)
        if isinstance(value, _Code):
            return self._code(value, inner)
        if isinstance(value, Settings):
            return sorted(item for item in value.texts.items() if item[0] not in _ONLY_SHOWN)
        if (state := _state(value)) is None:
            return repr(value)
        if callable(value) and (call := _methods(type(value)).get("__call__")):
            self.functions.append(call)
        return inner(type(value)), inner(state)

    def _code(self, value: _Code, inner: Callable[[object], object]) -> object:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return inner(value.__func__), inner(value.__self__)
        if isinstance(value, BuiltinMethodType):
            return value.__qualname__, inner(value.__self__)
        if isinstance(value, ModuleType):
            return value.__name__
        local = _methods(value) if "<locals>" in value.__qualname__ else {}
        return _module(value), value.__qualname__, inner(local)

    def _function(self, function: FunctionType) -> object:
        self.functions.append(function)
        code, held = function.__code__, []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                held.append(self.of(cell.cell_contents, captured=True))
        defaults = self.of((function.__defaults__, function.__kwdefaults__), captured=True)
        # The name of a lambda or a nested function does not say which one it is.
        body = _body(code) if "<" in function.__qualname__ else ()
        return _module(function), function.__qualname__, body, defaults, held


def _module(value: type | FunctionType) -> str:
    """tasks.py imports `frameworks`, and `rocm-ports` loads the same code under another name."""
    return value.__module__.replace("rocmports._frameworks", "frameworks")


def described(value: object) -> object:
    """Return a function and all that is bound to it, as values with a stable `repr`."""
    return Description().of(value)


def constants_of(function: FunctionType) -> dict[str, object]:
    """Return the plain data that a function names among its module's variables."""
    names = sorted(_names(function.__code__) & function.__globals__.keys())
    found = {name: function.__globals__[name] for name in names}
    return {name: value for name, value in found.items() if _is_data(value)}


def _is_data(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_data, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_data, value))
    return isinstance(value, _PLAIN)


def _methods(kind: type) -> dict[str, FunctionType]:
    return {name: item for name, item in vars(kind).items() if isinstance(item, FunctionType)}


def _state(value: object) -> dict[str, object] | None:
    """Return an object's attributes, or None if it has none that Python can see."""
    kind = type(value)
    if is_dataclass(value):
        names = [item.name for item in fields(value)]
    else:
        slots = (name for base in kind.__mro__ for name in getattr(base, "__slots__", ()))
        names = [*getattr(value, "__dict__", ()), *slots]
        if not names and kind.__repr__ is not object.__repr__:
            return None
    stored = (name for name in names if not isinstance(getattr(kind, name, None), cached_property))
    return {name: getattr(value, name, None) for name in stored}


def _nested(code: CodeType) -> Iterator[CodeType]:
    return (item for item in code.co_consts if isinstance(item, CodeType))


@cache
def _names(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*map(_names, _nested(code)))


def _body(code: CodeType) -> object:
    values = (_body(c) if isinstance(c, CodeType) else described(c) for c in code.co_consts)
    return code.co_code, code.co_names, list(values)
