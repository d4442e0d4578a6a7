"""The two sides of the layer that knows the operating system."""

import ast
import os
from pathlib import Path

import pytest

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.plan.environment import name_on_windows as file_name
from rocmports.run import command_lines
from rocmports.system import operating, process
from tests.support import write


def public(module):
    """The functions with their parameters, and the constants, without importing the module."""
    tree = ast.parse(Path(operating.__file__).with_name(f"{module}.py").read_text())
    found = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            found[node.name] = ast.unparse(node.args)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            found[(node.targets[0] if isinstance(node, ast.Assign) else node.target).id] = ""
    return {name: words for name, words in found.items() if not name.startswith("_")}


def test_windows_has_all_that_linux_has():
    assert public("linux").items() <= public("windows").items()


@pytest.mark.parametrize(
    ("on_linux", "on_windows"),
    [
        ("app", "app.exe"),
        ("bin/app-1.2", "bin/app-1.2.exe"),
        ("{build}/lib/libggml.so.0.9", "{build}/lib/ggml.dll"),
        ("App.EXE", "App.EXE"),
        ("libhipblaslt.dll", "libhipblaslt.dll"),
    ],
)
def test_file_names(on_linux, on_windows):
    assert file_name(on_linux) == on_windows


def test_a_fault_of_windows_is_named():
    assert process.describe(139) == "139"
    assert process.describe(0xC0000135).startswith("0xC0000135 (a DLL")


def test_the_current_folder_may_have_a_second_name_as_on_a_mapped_drive(tmp_path, monkeypatch):
    real = write(tmp_path / "real" / file.NAME, "{}").parent
    (tmp_path / "mapped").symlink_to(real)
    monkeypatch.chdir(real)
    monkeypatch.setattr(os, "getcwd", lambda: str(tmp_path / "mapped"))
    assert file.find(start=real) == Path(file.NAME)
    assert (command_lines.folder(), Settings().output) == (".", real)
