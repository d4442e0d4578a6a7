"""Reads what a ROCMPORTS_* variable or the settings file gives for an option."""

import os
import re
from collections.abc import Mapping
from typing import Any

from rocmports import yamlfile

NEXT_ASSIGNMENT = {
    "env": re.compile(r"[,;]\s+(?=[A-Za-z_]\w*=)"),
    "mirror": re.compile(r"[,;]?\s+(?=\S+=)"),
}
"""The separator between assignments, where one line or variable holds several."""


def variable_of(name: str) -> str:
    return "ROCMPORTS_" + name.upper().replace("-", "_")


def in_variable(name: str) -> list[str]:
    variable = variable_of(name)
    text = yamlfile.Scalar(os.environ.get(variable, "").strip())
    text.where = variable
    return _assignments(name, text) if text else []


def in_file(name: str, data: Mapping[str, Any]) -> list[str]:
    if not (entry := data.get(name)):
        return []
    if isinstance(entry, yamlfile.Scalar):
        return _assignments(name, entry)
    texts = entry if isinstance(entry, list) else [entry]
    is_table = isinstance(entry, dict) and all(isinstance(item, str) for item in entry.values())
    if is_table and name in NEXT_ASSIGNMENT:
        texts = [value.part(f"{key}={value}") for key, value in entry.items()]
    if not all(isinstance(item, str) for item in texts):
        key = next(key for key in data if key == name)
        raise yamlfile.located(key, f"{name} takes a value or a list of values.")
    return texts


def _assignments(name: str, text: yamlfile.Scalar) -> list[str]:
    """Return the items of a text such as `A=1, B=2`. A quoted text is one item."""
    if name not in NEXT_ASSIGNMENT or text.quoted:
        return [text]
    return [text.part(item) for item in NEXT_ASSIGNMENT[name].split(text)]
