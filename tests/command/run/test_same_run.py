"""`--resume` continues the same run, or refuses."""

import json
import shutil
import signal
import tarfile

import pytest

from rocmports.run import resume_state
from tests.helpers.formats import FIRST
from tests.support import eventually, write

SHOWS_VARIABLES = "--suite", "cpu,second", "--script", 'echo "case A=$A,B=$B passed"'
PATCH = "--- /dev/null\n+++ b/added\n@@ -0,0 +1 @@\n+{}\n"


def unfinished(toy, *argv, **more):
    """Run, and leave the record as a kill before the last cell would. Return the run's folder."""
    toy(*argv, **more)
    record = toy.record()
    folder = record.pop("folder")
    record |= {"cells": record["cells"][:-1], "finished": ""}
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def refusal(toy, folder, *flags):
    before = (folder / "run.json").read_bytes()
    said = toy("run", "--resume", folder, *flags, status=2).stderr
    assert (folder / "run.json").read_bytes() == before
    return said


def names(toy):
    return [[case["name"] for case in cell["cases"]] for cell in toy.record()["cells"]]


def test_other_flags_variables_and_settings_are_refused(toy):
    folder = unfinished(toy, "toy.test", *SHOWS_VARIABLES, "--env", "A=1")
    said = refusal(toy, folder, "--env", "A=2")
    assert "--env has changed A since this run began" in said
    assert "--engine makes it host" in refusal(toy, folder, "--engine", "host")
    assert "Leave out --port" in refusal(toy, folder, "--port", "whisper")
    toy.env["ROCMPORTS_TEST"] = "one"
    assert "ROCMPORTS_TEST makes it one" in refusal(toy, folder)
    del toy.env["ROCMPORTS_TEST"]
    write(toy.cwd / "rocm-ports.yaml", "ports: [toy.py]\ngpu-policy: required")
    assert "rocm-ports.yaml:2 makes it required" in refusal(toy, folder)


def test_what_the_run_began_with_holds_and_the_machine_may_change(toy, tmp_path):
    write(toy.cwd / "rocm-ports.yaml", "ports: [toy.py]\nenv: B=overruled\ngfx: 1100\nsuite: cpu")
    folder = unfinished(toy, "toy.test", *SHOWS_VARIABLES, "--env", "A=1", "--jobs", "1")
    del toy.env["ROCMPORTS_ROCM_PATH"]
    same = "--gfx=gfx1100", "--gpu-policy=auto"
    toy("run", "--resume", folder, *same, "--jobs=2", "--cache-dir", tmp_path / "other")
    assert names(toy) == [["A=1,B="]] * 2 and toy.record()["settings"]["jobs"] == ["2"]


def test_a_finished_run_is_held_to_its_source_its_files_and_its_policy(toy, tmp_path):
    script = write(tmp_path / "source/build.sh", 'echo case made passed >"$1"')
    patch = write(tmp_path / "a.patch", PATCH.format("one"))
    toy("toy.test", "--suite=built", "--source", script.parent, "--patch", patch)
    folder = toy.record()["folder"]
    assert "--gpu-policy makes it required" in refusal(toy, folder, "--gpu-policy", "required")
    edits = [
        (script, "exit 1", "the source has changed"),
        (patch, PATCH.format("two"), "a.patch changed"),
        (toy.cwd / "toy.py", (toy.cwd / "toy.py").read_text() + "\n", "file's ports changed"),
        (toy.cwd / "rocm-ports-expected.yaml", "- {test: a, reason: b}", "failures changed"),
    ]
    for path, text, message in edits:
        before = path.read_text() if path.exists() else None
        path.write_text(text)
        assert message in refusal(toy, folder)
        if before:
            path.write_text(before)
        else:
            path.unlink()
    assert "1 passed" in toy("run", "--resume", folder).stdout


def test_a_source_is_checked_though_its_step_had_another_name(toy, tmp_path):
    script = write(tmp_path / "source/build.sh", 'echo case made passed >"$1"')
    toy("toy.test", "--suite=built", "--source", script.parent)
    folder = toy.record()["folder"]
    text = (folder / "run.json").read_text()
    (folder / "run.json").write_text(text.replace("copy source", "take source"))
    toy("run", "--resume", folder)
    script.write_text("exit 1")
    assert "the source has changed" in refusal(toy, folder)


def test_a_changed_release_row_is_refused(toy, tmp_path):
    prefix = toy.env.pop("ROCMPORTS_ROCM_PATH")
    row = "ports: [toy.py]\nreleases:\n  7.2.4: {{channel: installed, prefix: {}}}"
    write(toy.cwd / "rocm-ports.yaml", row.format(prefix))
    folder = unfinished(toy, "toy.test", *SHOWS_VARIABLES, "--rocm=7.2.4")
    write(toy.cwd / "rocm-ports.yaml", row.format(shutil.copytree(prefix, tmp_path / "other")))
    assert "the release 7.2.4 changed" in refusal(toy, folder)


def test_secrets_are_taken_from_today(toy):
    address = "https://me:sesame99@host/"
    script = f'[ "$INDEX" = {address} ] && echo case same passed'
    flags = "--suite=cpu,second", "--env", f"INDEX={address}"
    check = write(toy.cwd / "check.sh", script)
    folder = unfinished(toy, "toy.test", *flags, "--script", f"sh {check}")
    assert "Export INDEX" in refusal(toy, folder)
    toy.env["INDEX"] = address
    toy("run", "--resume", folder)
    assert names(toy) == [["same"]] * 2


def test_a_rerun_that_an_earlier_version_narrowed_is_resumed_with_whole_suites(toy):
    toy("toy.test", *SHOWS_VARIABLES[:3], "echo case a passed; echo case b failed", status=1)
    folder = unfinished(toy, "run", "--rerun", "failed", status=1)
    began = json.loads((folder / resume_state.NAME).read_text())
    began["tests"] = {id: ["b"] for id in toy.record()["planned"]}
    (folder / resume_state.NAME).write_text(json.dumps(began))
    toy("run", "--resume", folder, status=1)
    assert names(toy) == [["a", "b"]] * 2


def test_a_run_of_an_earlier_version_is_resumed(toy):
    folder = unfinished(toy, "toy.test", *SHOWS_VARIABLES, "--env", "A=1")
    (folder / resume_state.NAME).unlink()
    assert "--env has changed A" in refusal(toy, folder, "--env", "A=2")
    toy("run", "--resume", folder)
    assert names(toy) == [["A=1,B="]] * 2


@pytest.mark.parametrize("task", ["bundle.smoke", "toy.test"])
def test_a_way_to_carry_on_is_printed_only_if_it_works(toy, tmp_path, task):
    started = tmp_path / "started"
    waits = f"[ -e {started} ] || {{ touch {started}; sleep 600; }}; echo case one passed"
    write(tmp_path / "bundle/bin/wait", f"#!/bin/sh\n{waits}", executable=True)
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "bundle", "bundle")
    words = [tmp_path / "a.tar.gz", "--", "bin/wait"] if "smoke" in task else ["--script", waits]
    with toy.start(task, *words) as child:
        eventually(started.exists)
        child.send_signal(signal.SIGINT)
        _, _, hint = "".join(child.communicate()).partition("To carry on: ")
    if task == "toy.test":
        assert "1 passed" in toy(*hint.splitlines()[0].split()[1:]).stdout
    else:
        assert not hint and "own command again" in refusal(toy, toy.record()["folder"])


def test_a_slurm_run_is_not_submitted_again_with_other_flags(cli):
    plan = json.loads((FIRST / "matrix/plan.json").read_text()) | {"shared": True}
    write(cli.cwd / "run/plan.json", json.dumps(plan))
    said = cli("matrix.submit", "--resume", "run", "--env", "A=2", status=2).stderr
    assert "--env has changed A since" in said
