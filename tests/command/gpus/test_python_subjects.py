"""How `rehearse` and `emulate` take Python, with no ROCm."""

import hashlib
import json

import pytest

from tests.helpers.wheels import offer, only_from
from tests.support import commit, git, write

ROCM = "--rocm=7.2-debian"


def planned(cli, *words):
    at = words.index("--") if "--" in words else len(words)
    steps = cli(*words[:at], ROCM, "--dry-run", "--json", *words[at:]).stdout
    return {step["name"].rpartition("/")[2]: step for step in json.loads(steps)["steps"]}


def test_what_follows_a_module_is_its_own_unless_it_is_a_flag_of_ours(cli):
    own = ["-xs", "tests", "-m", "gpu", "--tb=short", "-k", "run"]
    steps = planned(cli, "emulate", "-m", "pytest", *own, "--with", "six", "--", "--timeout", "9")
    assert steps["program"]["argv"][-9:] == [*own, "--timeout", "9"]
    assert {"six", "pytest"} <= {*steps["download requirements to install"]["argv"]}


def test_words_that_name_none_of_the_users_files_stay_as_they_are(cli):
    write(cli.cwd / "script.py")
    words = ["//", "/", "/v1/models", "/dev/null", "/opt/rocm", "a/b", "/" + "x" * 5000]
    assert planned(cli, "emulate", "script.py", "--", *words)["emulate"]["argv"][-7:] == words


def test_pip_reads_files_of_requirements_and_no_token_is_stored(cli, server):
    for name in "abc":
        offer(server, name, 1)
    a, b, c = (f"{name}-1-py3-none-any.whl" for name in "abc")
    write(cli.cwd / "needs/wheels" / a).write_bytes(server.files[f"/{a}"])
    digest = hashlib.sha256(server.files[f"/{a}"]).hexdigest()
    write(cli.cwd / "needs/locked.txt", f"--no-index\n-f ./wheels\na==1 --hash=sha256:{digest}")
    write(cli.cwd / "more.txt", f"${{NAME}} @ {server.url}/{b}?token=QQsecretQQ")
    for name in (b, c):
        server.files[f"/{name}?token=QQsecretQQ"] = server.files[f"/{name}"]
    write(cli.cwd / "script.py", "import a, b, c; print('all three')")
    cli.env |= only_from(server)
    wanted = "needs/locked.txt", "more.txt", f"c @ {server.url}/{c}?token=QQsecretQQ"
    flags = "--engine=host", "--gfx=gfx942", "--env=NAME=b", *(f"--with={w}" for w in wanted)
    assert "| all three" in cli("rehearse", "script.py", *flags, status=1).stdout
    stored = (path for path in cli.record()["folder"].rglob("*") if path.is_file())
    assert not [path for path in stored if b"QQsecretQQ" in path.read_bytes()]


def test_a_script_alone_needs_no_environment_and_packages_add_to_its_image(cli):
    write(cli.cwd / "script.py")
    assert not any("pip" in name for name in planned(cli, "rehearse", "script.py"))
    done = cli(
        "rehearse", "script.py", ROCM, "--packages=rocfft,libnuma1", "--dry-run", "--verbose"
    )
    assert "libnuma1 librocfft-dev" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a-1-py3-none-any.whl"], "`rocm-ports emulate script.py --with a-1-py3-none-any.whl`"),
        ([], "or -m MODULE"),
        (["script.py", "-m", "pytest"], "not both"),
        (["-m", "script.py/"], "not the name of a Python module"),
        (["absent.py", ROCM], "absent.py does not exist"),
        (["~nouser/x.py", ROCM], "x.py does not exist"),
        (["script.py", "foo"], "arguments follow --"),
        (["true", "--with=six"], "--with is for Python"),
        (["script.py", "--packages=rocfft", "--engine=host"], "this runs on the host"),
    ],
)
def test_bad_input(cli, words, message):
    write(cli.cwd / "script.py")
    assert message in cli("emulate", *words, status=2).stderr


def test_on_the_host_a_script_works_in_a_copy_and_is_not_blamed_for_the_machine(cli):
    top = cli.cwd
    write(top / ".gitignore", "data.txt")
    write(top / "data.txt", "ignored by git")
    write(top / "app/sibling.py", "NAME = '../data.txt'")
    script = """
        import ctypes, sibling
        print("read:", open(sibling.NAME).read())
        open("sibling.py", "w").close()
        ctypes.CDLL("libhiptensor.so.0")
    """
    write(top / "app/script.py", script)
    commit(top)
    cli.cwd = top / "app"
    done = cli("rehearse", "script.py", "--engine=host", "--gfx=gfx942", status=1)
    assert "read: ignored by git" in done.stdout and not git(top, "status", "--porcelain")
    (cell,) = cli.record()["cells"]
    assert cell["outcome"] == "unsupported" and "machine has no libhiptensor.so.0" in cell["reason"]
