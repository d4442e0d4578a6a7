"""The JSON schema of the settings file, for editors."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from rocmports.config import file
from rocmports.config.options import Option
from rocmports.project.definition import PORT
from rocmports.rocm.releases import CHANNEL_NAMES, Release


def of_settings(options: Iterable[Option[Any]]) -> dict[str, Any]:
    """Return the schema of a file that may set `options`."""
    settable = {option.name: option for option in reversed([*options]) if option.settable}
    row: dict[str, Any] = {each.name: {} for each in fields(Release)[1:]}
    row["channel"] = {"enum": CHANNEL_NAMES}
    port = {"anyOf": [{"type": "string"}, {"$ref": "#/definitions/port"}]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": file.NAME,
        "type": "object",
        "properties": {
            "version": {"description": "The version of this file's format.", "enum": [1, "1"]},
            "ports": {
                "description": "Your own ports: mappings, Python files or modules.",
                "anyOf": [{"type": "array", "items": port}, *port["anyOf"]],
            },
            "releases": {
                "description": "Your own ROCm releases, beside those that rocm.list shows.",
                "additionalProperties": {"properties": row, "additionalProperties": False},
            },
            **{name: {"description": settable[name].help} for name in sorted(settable)},
        },
        "patternProperties": {"^x-": {"description": "A place for anchors."}},
        "additionalProperties": False,
        "definitions": {"port": PORT.schema},
    }
