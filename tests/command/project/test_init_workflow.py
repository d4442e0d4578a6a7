"""Where `init --ci` writes its workflow, and what that covers."""

import json
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from rocmports.project.init import workflow
from tests.support import commit, write


def written(cli, settings, *flags):
    write(cli.cwd / "rocm-ports.yaml", settings)
    cli("init", "--ci=github", *flags)
    return yaml.safe_load((cli.cwd / ".github/workflows/rocm.yml").read_text())


def git(folder, *words):
    argv = ["git", "-C", folder, *words]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.parametrize(
    ("settings", "flags", "releases", "targets"),
    [
        ("rocm: 7.2-debian", [], ["7.2-debian"], ["gfx1100", "gfx942"]),
        ("rocm: 7.2-debian", ["--rocm=6.4-debian"], ["6.4-debian"], ["gfx1100", "gfx90a"]),
        ("rocm: [7.0, 7.10]", [], ["7.0", "7.10"], ["gfx1100", "gfx942"]),
        ("{rocm: nightly, gfx: [gfx1201, gfx950]}", [], ["nightly"], ["gfx1201", "gfx942"]),
        ("{rocm: 7.2, gfx: MI250}", [], ["7.2"], ["gfx1100", "gfx90a"]),
    ],
)
def test_it_names_the_releases_and_a_gpu_of_each_wave_size(cli, settings, flags, releases, targets):
    matrix = written(cli, settings, *flags)["jobs"]["test"]["strategy"]["matrix"]
    assert matrix == {"rocm": releases, "gfx": targets}


def test_a_pull_request_runs_once(cli):
    write(cli.cwd / "README")
    commit(cli.cwd)
    git(cli.cwd, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    events = written(cli, "rocm: 7.2")[True]  # YAML 1.1 reads `on` so.
    assert events["push"] == {"branches": ["develop"]} and "pull_request" in events


def test_from_a_subfolder_it_is_written_where_github_looks(cli):
    top = cli.cwd
    write(top / "libs/a: b/rocm-ports.yaml", "rocm: 7.2")
    write(top / "libs/a: b/src/main.hip")
    commit(top)
    cli.cwd = top / "libs/a: b/src"
    cli("init", "--ci=github")
    [path] = top.rglob(".github/workflows/*")
    assert path == top / ".github/workflows/rocm-libs-a-b.yml"
    steps = yaml.safe_load(path.read_text())["jobs"]["test"]["steps"]
    assert [s["working-directory"] for s in steps if "working-directory" in s] == ["libs/a: b"]


def installed_from(monkeypatch, origin):
    found = SimpleNamespace(read_text=lambda name: origin and json.dumps(origin))
    monkeypatch.setattr(workflow.metadata, "distribution", lambda name: found)
    return workflow.own_requirement()


def test_it_pins_the_commit_that_pip_installed_and_no_password(monkeypatch):
    origin = {"url": "https://me:secret@example.org/a/b.git", "vcs_info": {"commit_id": "abc"}}
    assert installed_from(monkeypatch, origin) == "git+https://example.org/a/b.git@abc"
    assert installed_from(monkeypatch, None) == ""


def test_it_pins_a_clones_commit_only_if_the_remote_has_it(monkeypatch, tmp_path):
    clone = write(tmp_path / "a clone/README").parent
    commit(clone)
    git(clone, "remote", "add", "origin", "git@example.org:a/b.git")
    origin = {"url": clone.as_uri(), "dir_info": {"editable": True}}
    assert installed_from(monkeypatch, origin) == ""
    git(clone, "update-ref", "refs/remotes/origin/main", "HEAD")
    expected = f"git+https://example.org/a/b.git@{git(clone, 'rev-parse', 'HEAD')}"
    assert installed_from(monkeypatch, origin) == expected


def test_a_new_port_and_its_workflow_get_the_releases_and_gpus_of_the_flags(cli):
    write(cli.cwd / "main.hip")
    cli("init", "--ci=github", "--rocm=7.2,7.10", "--gfx=gfx1201")
    settings = yaml.safe_load((cli.cwd / "rocm-ports.yaml").read_text())
    assert (settings["rocm"], settings["gfx"]) == (["7.2", "7.10"], "gfx1201")
    job = yaml.safe_load((cli.cwd / ".github/workflows/rocm.yml").read_text())["jobs"]["test"]
    assert job["strategy"]["matrix"] == {"rocm": ["7.2", "7.10"], "gfx": ["gfx1201", "gfx942"]}


@pytest.mark.parametrize(("more", "warns"), [("", False), (", emulate: false", True)])
def test_init_says_if_no_kernel_would_be_checked(cli, more, warns):
    suites = f"{{a: {{run: [b], gpu: true{more}}}}}"
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{{id: app, suites: {suites}}}]")
    assert "is left as it is" in cli("init", "--ci=github", "--set=A=b", status=2).text
    said = cli("init", "--ci=github").text
    assert "for gfx1100 and gfx942" in said and ("checks no kernel" in said) == warns


def test_with_no_remote_the_main_branch_is_the_one_that_exists(cli):
    write(cli.cwd / "README")
    commit(cli.cwd)
    git(cli.cwd, "branch", "--move", "develop")
    assert written(cli, "rocm: 7.2")[True]["push"] == {"branches": ["develop"]}
