"""Builds the virtual GPU's library, and gives the variables that preload it."""

import subprocess
from pathlib import Path

from rocmports.gpus.virtual import driver


def text(word):
    return "".join(map(str, word)) if isinstance(word, tuple) else str(word)


def compile_command(output):
    return [text(word) for word in driver.compile_arguments(Path(output))]


def build(output, *more_flags):
    subprocess.run([*compile_command(output), *more_flags], check=True)
    return output


def variables(built, machine, log):
    gpus = driver.VirtualGpus(targets=(), library=built, checker=Path(), machine=machine)
    return {name: text(word) for name, word in gpus.variables(log).items()}
