"""--env reaches the command, and neither a command line nor the engine's client."""

import os
import shlex
import shutil

from tests.helpers.engines import CPU, layer, tag_of
from tests.support import write

VARIABLES = {
    "HF_TOKEN": "hf_opensesame",
    "PLAIN": "opensesame 'a' \"b\" $HOME `id` \\\n second line",
    "DOCKER_HOST": "unix:///nowhere/opensesame",
    "CONTAINER_HOST": "unix:///nowhere/opensesame",
    "HOME": "/opensesame",
    "PATH": "/opensesame:/bin",
}


def test_values_arrive_whole_and_unseen(toy, site):
    path = site.env.get("PATH", os.environ["PATH"])
    real, log = shutil.which(site.engine, path=path), toy.cwd.parent / "command-lines"
    spy = f'#!/bin/sh\necho "$*" >>{shlex.quote(str(log))}\nexec {real} "$@"\n'
    toy.env["PATH"] = (
        f"{write(site.folder / 'spy' / site.engine, spy, executable=True).parent}:{path}"
    )
    flags = [layer(toy, "true"), *(f"--env={name}={text}" for name, text in VARIABLES.items())]

    readable = f"--harmless-env={','.join(VARIABLES)}"
    toy(*CPU, *flags, readable, '--script=env -0 >"$1/seen"; echo case a passed')
    (seen,) = toy.cwd.glob("runs/*/steps/*/seen")
    for printed in (seen.read_text(), toy("toy.exec", *flags, "--", "env", "-0").stdout):
        assert {f"{name}={text}" for name, text in VARIABLES.items()} <= set(printed.split("\0"))
        assert "ROCMPORTS" not in printed
    toy("toy.shell", *flags)

    lines = log.read_text()
    assert {"build", "run", "exec"} <= {line.partition(" ")[0] for line in lines.splitlines()}
    assert "opensesame" not in lines
    site("image", "rm", tag_of(toy, *flags))
